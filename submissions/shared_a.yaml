version: 1
target: gfx950
description: A quantised once into LDS and shared by a workgroup's waves, for every shape.
fallback:
  template: kernels/gfx950/shared_a.hip
  parameters: {rows: 32, waves_n: 4, waves_k: 2, steps: 4}
