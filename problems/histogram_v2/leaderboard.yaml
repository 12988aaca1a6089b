# One of GPU MODE's pmpp_v2 boards, which run on the A100, B200, H100 and L4.
version: 1
name: histogram_v2
gpu: H100
description: Count each of the 256 values in a vector of bytes.

inputs: [x, output]
outputs: [output]
tolerance: { rtol: 0, atol: 0 }

tests:
  - { size: 5120, contention: 10, seed: 9991 }
  - { size: 7840, contention: 10, seed: 2105 }
  - { size: 30080, contention: 10, seed: 9999 }
  - { size: 30080, contention: 90, seed: 4254 }
  - { size: 100000, contention: 10, seed: 1212 }

benchmarks:
  - { size: 1310720, contention: 10, seed: 6252 }
  - { size: 2621440, contention: 10, seed: 8841 }
  - { size: 2621440, contention: 40, seed: 3411 }
  - { size: 2621440, contention: 90, seed: 8753 }
  - { size: 5242880, contention: 10, seed: 6252 }
  - { size: 10485760, contention: 10, seed: 8841 }

ranking_by: last
ranked_timeout: 420
evaluator:
  flush_gib: 0.25
  flush_with: fill
  benchmark: { samples: 100, seconds: 10 }

# What GPU MODE's server refuses before it runs anything.
rules:
  max_bytes: 1000000
  max_compressed_bytes: 41000
  banned_words: [stream]
  suffixes: [.py, .cu, .cuh, .cpp]
  polite_names: true
  kernelguard: default
