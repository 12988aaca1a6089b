version: 1
target: gfx950
description: Producer waves load straight to LDS and consumer waves multiply, for every shape.
fallback:
  template: kernels/gfx950/producer_consumer.hip
  parameters: {pairs: 4, stages: 3, tiles_n: 4}
