version: 1
target: sm_90
description: Tuned on an H200.
fallback:
  template: kernels/pmpp/prefixsum.cu
  parameters: {scan_threads: 256, scan_items: 8, scan_prefetch: 192}
