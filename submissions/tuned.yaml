version: 1
target: gfx950
description: For each benchmark shape, the kernel with the lowest estimated time.
shapes:
- when: {m: 4, n: 2880, k: 512}
  template: kernels/gfx950/shared_a.hip
  parameters: {rows: 4, waves_n: 1, waves_k: 4}
- when: {m: 16, n: 2112, k: 7168}
  template: kernels/gfx950/shared_a.hip
  parameters: {rows: 6, waves_n: 2, waves_k: 4, steps: 14, chunks: 7, ahead: 2, die_rows: 1,
    prefetch_c: true, a_first: true}
- when: {m: 32, n: 2880, k: 512}
  template: kernels/gfx950/shared_a.hip
  parameters: {rows: 8, waves_n: 4, waves_k: 1, steps: 4, die_rows: 1}
- when: {m: 32, n: 4096, k: 512}
  template: kernels/gfx950/shared_a.hip
  parameters: {rows: 8, waves_n: 4, waves_k: 1, steps: 4, die_rows: 1}
- when: {m: 64, n: 7168, k: 2048}
  template: kernels/gfx950/shared_a.hip
  parameters: {waves_n: 7, waves_k: 1, steps: 16, chunks: 8, ahead: 2, a_lanes: 2, die_rows: 1,
    prefetch_c: true, byte_select: true, wide_stores: false}
- when: {m: 256, n: 3072, k: 1536}
  template: kernels/gfx950/shared_a.hip
  parameters: {waves_n: 6, tiles_n: 2, waves_k: 1, steps: 12, chunks: 6, ahead: 2, a_lanes: 2,
    die_rows: 2, prefetch_c: true, wide_stores: false}
fallback:
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4}
