# One of GPU MODE's pmpp_v2 boards, which run on the A100, B200, H100 and L4.
version: 1
name: vectorsum_v2
gpu: H100
description: Sum a float32 vector.

inputs: [x, output]
outputs: [output]
tolerance: { rtol: 1.0e-5, atol: 1.0e-8 }

tests:
  - { size: 1023, seed: 4242 }
  - { size: 1024, seed: 5236 }
  - { size: 1025, seed: 1001 }
  - { size: 2048, seed: 5531 }
  - { size: 4096, seed: 9173 }

benchmarks:
  - { size: 1638400, seed: 93246 }
  - { size: 3276800, seed: 6256 }
  - { size: 6553600, seed: 8841 }
  # Too large for the emulator:
  - { size: 13107200, seed: 6252 }
  - { size: 26214400, seed: 82135 }
  - { size: 52428800, seed: 12345 }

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
