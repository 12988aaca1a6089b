version: 1
target: gfx950
description: One kernel for every shape, over the bf16 cache, which is the most exact.
fallback:
  template: kernels/mla/decode.hip
  parameters: {cache_bits: 16, tokens: 32}
