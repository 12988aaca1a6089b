version: 1
target: sm_89
description: Sized for 99 KB of shared memory, and never timed.
fallback:
  template: kernels/pmpp/sort.cu
  parameters:
    {sort_threads: 512, sort_items: 40, bins: 4096,
     tile_threads: 256, tile_items: 20, window: 4096}
