version: 1
target: gfx950
description: One kernel for every size.
fallback:
  template: kernels/add.hip
  parameters: {threads: 256}
