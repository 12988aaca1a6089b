version: 1
target: gfx950
description: One kernel for every shape, with nothing known at compile time.
fallback:
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4}
