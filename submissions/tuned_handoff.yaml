version: 1
target: gfx950
description: A rival to tuned, with no pipeline, and a handoff between workgroups for m=16.
shapes:
- when: {m: 4, n: 2880, k: 512}
  template: kernels/gfx950/wave_split.hip
  parameters: {rows: 4, waves: 4, die_rows: 1}
- when: {m: 16, n: 2112, k: 7168}
  template: kernels/gfx950/grid_split.hip
  parameters: {splits: 7, waves_n: 4, waves_k: 1, steps: 8}
- when: {m: 32, n: 2880, k: 512}
  template: kernels/gfx950/wave_split.hip
  parameters: {rows: 8, waves: 4, tiles_n: 4, die_rows: 1}
- when: {m: 32, n: 4096, k: 512}
  template: kernels/gfx950/wave_split.hip
  parameters: {rows: 8, waves: 4, tiles_n: 4, die_rows: 1}
- when: {m: 64, n: 7168, k: 2048}
  template: kernels/gfx950/shared_a.hip
  parameters: {waves_n: 7, waves_k: 2, steps: 8, late_steps: 3, a_first: true, die_rows: 1}
- when: {m: 256, n: 3072, k: 1536}
  template: kernels/gfx950/shared_a.hip
  parameters: {waves_n: 4, tiles_n: 3, waves_k: 2, steps: 6, late_steps: 4, a_lanes: 2, die_rows: 2}
fallback:
  template: kernels/gfx950/wave_split.hip
  parameters: {waves: 4}
