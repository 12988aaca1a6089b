version: 1
target: gfx950
description: Sized for 160 KB of shared memory, and never timed.
fallback:
  template: kernels/pmpp/sort.cu
  parameters:
    {sort_threads: 1024, sort_items: 28, bins: 8192,
     tile_threads: 512, tile_items: 16, window: 6144}
