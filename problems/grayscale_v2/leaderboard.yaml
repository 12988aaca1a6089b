# One of GPU MODE's pmpp_v2 boards, which run on the A100, B200, H100 and L4.
version: 1
name: grayscale_v2
gpu: H100
description: Turn an RGB image into its brightness.

inputs: [image, output]
outputs: [output]
tolerance: { rtol: 1.0e-4, atol: 1.0e-4 }

tests:
  - { size: 128, seed: 1001 }
  - { size: 256, seed: 5531 }
  - { size: 512, seed: 9173 }

benchmarks:
  - { size: 512, seed: 54352 }
  - { size: 1024, seed: 93246 }
  - { size: 2048, seed: 6256 }
  # Too large for the emulator:
  - { size: 4096, seed: 8841 }
  - { size: 8192, seed: 6252 }
  - { size: 16384, seed: 54352 }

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
