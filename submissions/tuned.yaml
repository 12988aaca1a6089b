version: 1
target: gfx950
description: The fastest known kernel for each benchmark shape.
shapes:
- when: {m: 4, n: 2880, k: 512}
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4}
- when: {m: 16, n: 2112, k: 7168}
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 14, steps: 4}
- when: {m: 32, n: 2880, k: 512}
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4, tiles_n: 2, die_rows: 1}
- when: {m: 32, n: 4096, k: 512}
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4, tiles_n: 2, die_rows: 1}
- when: {m: 64, n: 7168, k: 2048}
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 8, steps: 2, tiles_n: 7, die_rows: 1}
- when: {m: 256, n: 3072, k: 1536}
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 6, steps: 2, rows: 32, tiles_n: 6, die_rows: 2}
fallback:
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4}
