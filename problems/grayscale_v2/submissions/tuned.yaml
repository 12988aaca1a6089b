version: 1
target: sm_90
description: Tuned on an H200.
fallback:
  template: kernels/pmpp/grayscale.cu
  parameters: {map_threads: 128, map_items: 1}
