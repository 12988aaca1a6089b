version: 1
target: gfx950
description: Over the FP8 cache, with the parameters of the lowest estimate for each benchmark shape.
shapes:
- when: {batchsize: 4, qseqlen: 1, kvseqlen: 1024}
  template: kernels/mla/decode.hip
  parameters: {stages: 2, splits: 16, one_launch: true, fp8_parts: true}
- when: {batchsize: 4, qseqlen: 1, kvseqlen: 8192}
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 64, one_launch: true, fp8_parts: true}
- when: {batchsize: 32, qseqlen: 1, kvseqlen: 1024}
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 8, one_launch: true, fp8_parts: true}
- when: {batchsize: 32, qseqlen: 1, kvseqlen: 8192}
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 8, one_launch: true, fp8_parts: true}
- when: {batchsize: 64, qseqlen: 1, kvseqlen: 1024}
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 4, one_launch: true, fp8_parts: true}
- when: {batchsize: 64, qseqlen: 1, kvseqlen: 8192}
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 4, one_launch: true, fp8_parts: true}
- when: {batchsize: 256, qseqlen: 1, kvseqlen: 1024}
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 1}
- when: {batchsize: 256, qseqlen: 1, kvseqlen: 8192}
  template: kernels/mla/decode.hip
  parameters: {splits: 1}
fallback:
  template: kernels/mla/decode.hip
  parameters: {tokens: 32, splits: 32}
