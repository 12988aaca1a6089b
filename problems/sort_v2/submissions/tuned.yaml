version: 1
target: sm_90
description: Tuned on an H200.
fallback:
  template: kernels/pmpp/sort.cu
  parameters:
    {sort_threads: 1024, sort_items: 40, bins: 16384,
     tile_threads: 512, tile_items: 16, window: 4096, sort_prefetch: 64}
