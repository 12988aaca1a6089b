# One of GPU MODE's pmpp_v2 boards, which run on the A100, B200, H100 and L4.
version: 1
name: prefixsum_v2
gpu: H100
description: The inclusive prefix sum of a float32 vector.

inputs: [x, output]
outputs: [output]

tests:
  - { size: 1023, seed: 4242 }
  - { size: 1024, seed: 5236 }
  - { size: 1025, seed: 1001 }
  - { size: 2048, seed: 5531 }
  - { size: 4096, seed: 9173 }

benchmarks:
  - { size: 262144, seed: 12345 }
  - { size: 524288, seed: 67890 }
  - { size: 1048576, seed: 13579 }
  - { size: 2097152, seed: 24680 }
  - { size: 4194304, seed: 35791 }
  # Too large for the emulator:
  - { size: 8388608, seed: 46802 }
  - { size: 16777216, seed: 57913 }
  - { size: 33554432, seed: 68024 }
  - { size: 67108864, seed: 79135 }
  - { size: 134217728, seed: 80246 }
  - { size: 268435456, seed: 91357 }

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
