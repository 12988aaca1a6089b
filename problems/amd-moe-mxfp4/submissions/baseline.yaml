version: 1
target: gfx950
description: Tokens grouped by expert, then two MXFP4 GEMMs on the unshuffled weights.
fallback:
  template: kernels/moe/experts.hip
