version: 1
target: sm_90
description: Tuned on an H200.
shapes:
  - when: {size: 16384}
    template: kernels/pmpp/vectoradd.cu
    parameters: {map_threads: 128, map_items: 1, map_in_turn: true}
fallback:
  template: kernels/pmpp/vectoradd.cu
  parameters: {map_threads: 64, map_items: 2}
