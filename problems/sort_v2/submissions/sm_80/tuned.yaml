version: 1
target: sm_80
description: Sized for 163 KB of shared memory, and never timed.
fallback:
  template: kernels/pmpp/sort.cu
  parameters:
    {sort_threads: 1024, sort_items: 32, bins: 8192,
     tile_threads: 1024, tile_items: 12, window: 5120}
