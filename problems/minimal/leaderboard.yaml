# A small task to rewrite into your own. Start with this file and reference.py.
version: 1
name: vector-add
gpu: MI355X
description: Add two float32 vectors.

inputs: [x, y]
tolerance: { rtol: 1.0e-6, atol: 1.0e-6 }

tests:
  - { size: 1, seed: 1 }
  - { size: 1000, seed: 2 }

benchmarks:
  - { size: 65536, seed: 3 }
  - { size: 1048576, seed: 4 }

ranking_by: geom

# What GPU MODE's server refuses before it runs anything.
rules:
  max_bytes: 1000000
  max_compressed_bytes: 41000
  banned_words: [stream]
  suffixes: [.py, .cu, .cuh, .cpp]
  polite_names: true
  kernelguard: default
