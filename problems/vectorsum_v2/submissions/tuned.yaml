version: 1
target: sm_90
description: Tuned on an H200.
fallback:
  template: kernels/pmpp/vectorsum.cu
  parameters: {reduce_threads: 512, reduce_items: 6, reduce_evict_first: true}
