version: 1
target: gfx950
description: For each benchmark shape, the parameters with the lowest estimate.
shapes:
  - when: {bs: 16, dhidden: 7168, dexpert: 256, nroutedexperts: 256,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 16, waves: 2, wave_columns: 16, stages: 1, occupancy: 4,
      die_panels: false, down_waves: 8, down_steps: 1, buffers: 2}
  - when: {bs: 128, dhidden: 7168, dexpert: 256, nroutedexperts: 256,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 32, waves: 2, wave_columns: 16, stages: 1, occupancy: 6,
      die_panels: false, down_waves: 10, down_steps: 1, buffers: 2}
  - when: {bs: 512, dhidden: 7168, dexpert: 256, nroutedexperts: 256,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 32, waves: 2, wave_columns: 16, stages: 1, occupancy: 6,
      die_panels: true, down_waves: 10, down_steps: 1, buffers: 2}
  - when: {bs: 16, dhidden: 7168, dexpert: 512, nroutedexperts: 32,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 16, waves: 2, wave_columns: 16, stages: 1, occupancy: 4,
      die_panels: false, down_waves: 6, down_steps: 2, buffers: 2}
  - when: {bs: 128, dhidden: 7168, dexpert: 512, nroutedexperts: 32,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 48, waves: 2, wave_columns: 16, stages: 1, occupancy: 4,
      die_panels: false, down_waves: 10, down_steps: 2, buffers: 2}
  - when: {bs: 512, dhidden: 7168, dexpert: 512, nroutedexperts: 32,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 144, waves: 2, wave_columns: 16, stages: 1, occupancy: 2,
      die_panels: false, down_waves: 16, down_steps: 2, buffers: 1}
  - when: {bs: 512, dhidden: 7168, dexpert: 2048, nroutedexperts: 32,
      nsharedexperts: 1, nexpertspertoken: 8}
    template: kernels/moe/experts.hip
    parameters: {rows: 160, waves: 4, wave_columns: 16, stages: 2, occupancy: 2,
      die_panels: true, down_waves: 8, down_steps: 8, buffers: 2}
fallback:
  template: kernels/moe/experts.hip
