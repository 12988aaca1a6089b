version: 1
target: sm_90
description: Tuned on an H200.
fallback:
  template: kernels/pmpp/histogram.cu
  parameters: {histogram_threads: 1024, histogram_items: 3, copies: 32}
