# The leaderboard that this workspace competes on. docs/formats.md describes every key.
version: 1
name: amd-mxfp4-mm
gpu: MI355X
deadline: 2026-04-07 07:59 # UTC
description: Quantise bfloat16 A to MXFP4 and multiply it by the transpose of MXFP4 B.

inputs: [A, B, B_q, B_shuffle, B_scale_sh]
tolerance: { rtol: 0.01, atol: 0.01 }

tests:
  - { m: 8, n: 2112, k: 7168, seed: 124 }
  - { m: 16, n: 3072, k: 1536, seed: 6635 }
  - { m: 64, n: 3072, k: 1536, seed: 45 }
  - { m: 256, n: 2880, k: 512, seed: 78 }

benchmarks:
  - { m: 4, n: 2880, k: 512, seed: 4565 }
  - { m: 16, n: 2112, k: 7168, seed: 15 }
  - { m: 32, n: 4096, k: 512, seed: 457 }
  - { m: 32, n: 2880, k: 512, seed: 54 }
  - { m: 64, n: 7168, k: 2048, seed: 687 }
  - { m: 256, n: 3072, k: 1536, seed: 7856 }

ranking_by: geom
test_timeout: 420
benchmark_timeout: 420
ranked_timeout: 600

# The modules beside a submission on the server, and the names in them. Nothing else of this
# workspace is there. A name with dots is one that the module imports from elsewhere.
server:
  modules:
    task: [input_t, output_t, TestSpec, torch, typing.TypedDict, typing.TypeVar]
    reference:
      [generate_input, ref_kernel, check_implementation, run_torch_fp4_mm, _quant_mxfp4,
       SCALE_GROUP_SIZE, input_t, output_t, torch, utils.make_match_reference, aiter, aiter.dtypes,
       aiter.QuantType, aiter.ops.shuffle.shuffle_weight, aiter.utility.fp4_utils.e8m0_shuffle,
       aiter.ops.triton.quant.dynamic_mxfp4_quant]
    utils:
      [make_match_reference, match_reference, verbose_allclose, verbose_allequal, set_seed,
       get_device, clear_l2_cache_large, _is_mla_case, random, np, torch, typing.Tuple]
  paths: [/home/runner/aiter]

# What GPU MODE's server refuses before it runs anything.
rules:
  max_bytes: 1000000
  # Inferred: the job travels compressed in one workflow input, and the task's own files take
  # about 9,950 of its 65,535 characters.
  max_compressed_bytes: 41000
  banned_words: [stream]
  suffixes: [.py, .cu, .cuh, .cpp]
  polite_names: true
  kernelguard: default
