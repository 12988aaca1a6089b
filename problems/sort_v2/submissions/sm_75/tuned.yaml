version: 1
target: sm_75
description: Sized for 64 KB of shared memory, and never timed.
fallback:
  template: kernels/pmpp/sort.cu
