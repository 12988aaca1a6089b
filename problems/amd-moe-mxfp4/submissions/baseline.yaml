version: 1
target: gfx950
description: One set of kernels for every shape.
fallback:
  template: kernels/moe/experts.hip
