version: 1
target: gfx950
description: A rival to tuned, with loads straight to LDS, and no handoff between workgroups.
shapes:
- when: {m: 4, n: 2880, k: 512}
  template: kernels/gfx950/producer_consumer.hip
  parameters: {rows: 4, pairs: 4, stages: 2, die_rows: 1}
- when: {m: 16, n: 2112, k: 7168}
  template: kernels/gfx950/producer_consumer.hip
  parameters: {rows: 6, tiles_n: 2, pairs: 7, stages: 3, die_rows: 1}
- when: {m: 32, n: 2880, k: 512}
  template: kernels/gfx950/producer_consumer.hip
  parameters: {pairs: 4, stages: 2, tiles_n: 2, die_rows: 1}
- when: {m: 32, n: 4096, k: 512}
  template: kernels/gfx950/producer_consumer.hip
  parameters: {pairs: 4, stages: 2, tiles_n: 2, die_rows: 1}
- when: {m: 64, n: 7168, k: 2048}
  template: kernels/gfx950/producer_consumer.hip
  parameters: {tiles_n: 7, pairs: 3, stages: 3, die_rows: 1}
- when: {m: 256, n: 3072, k: 1536}
  template: kernels/gfx950/producer_consumer.hip
  parameters: {rows: 32, tiles_n: 6, pairs: 2, stages: 3, die_rows: 2}
fallback:
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4}
