version: 1
target: gfx950
description: K split across workgroups in one launch, for every shape.
fallback:
  template: kernels/gfx950/grid_split.hip
  parameters: {splits: 2, waves_n: 4, waves_k: 2, steps: 2}
