version: 1
target: gfx950
description: Attention over the bf16 cache, with each sequence split among waves.
fallback:
  template: kernels/mla/decode.hip
