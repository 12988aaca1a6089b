version: 1
target: gfx950
description: Over the MXFP4 cache, which has half the bytes of FP8 and over twice its error.
shapes:
- when: {batchsize: 4, qseqlen: 1, kvseqlen: 1024}
  template: kernels/mla/decode.hip
  parameters: {cache_bits: 4, stages: 2, splits: 16, one_launch: true}
- when: {batchsize: 4, qseqlen: 1}
  template: kernels/mla/decode.hip
  parameters: {cache_bits: 4, stages: 2, splits: 64, one_launch: true}
- when: {batchsize: 32, qseqlen: 1}
  template: kernels/mla/decode.hip
  parameters: {cache_bits: 4, stages: 2, splits: 8, one_launch: true}
- when: {batchsize: 64, qseqlen: 1}
  template: kernels/mla/decode.hip
  parameters: {cache_bits: 4, stages: 2, splits: 4, one_launch: true}
fallback:
  template: kernels/mla/decode.hip
  parameters: {cache_bits: 4, stages: 2}
