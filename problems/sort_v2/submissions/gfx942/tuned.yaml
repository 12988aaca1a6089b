version: 1
target: gfx942
description: Sized for 64 KB of shared memory, and never timed.
fallback:
  template: kernels/pmpp/sort.cu
