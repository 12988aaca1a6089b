# The leaderboard that this workspace competes on. docs/formats.md describes every key.
version: 1
name: amd-moe-mxfp4
gpu: MI355X
deadline: 2026-04-07 07:59 # UTC
description: A layer of gated experts with MXFP4 weights and activations.

inputs:
  [hidden_states, gate_up_weight, down_weight, gate_up_weight_scale, down_weight_scale,
   gate_up_weight_shuffled, down_weight_shuffled, gate_up_weight_scale_shuffled,
   down_weight_scale_shuffled, topk_weights, topk_ids, config]
tolerance: { rtol: 0.05, atol: 0.05 }

tests:
  - { dhidden: 4096, dexpert: 1024, nroutedexperts: 256, nexpertspertoken: 8, nsharedexperts: 1, bs: 8, seed: 9371 }
  - { dhidden: 7168, dexpert: 2048, nroutedexperts: 32, nexpertspertoken: 8, nsharedexperts: 1, bs: 32, seed: 2291 }
  - { dhidden: 4096, dexpert: 1536, nroutedexperts: 64, nexpertspertoken: 6, nsharedexperts: 1, bs: 128, seed: 81934 }

benchmarks:
  - { dhidden: 7168, dexpert: 256, nroutedexperts: 256, nexpertspertoken: 8, nsharedexperts: 1, bs: 16, seed: 9371 }
  - { dhidden: 7168, dexpert: 256, nroutedexperts: 256, nexpertspertoken: 8, nsharedexperts: 1, bs: 128, seed: 2291 }
  - { dhidden: 7168, dexpert: 256, nroutedexperts: 256, nexpertspertoken: 8, nsharedexperts: 1, bs: 512, seed: 81934 }
  - { dhidden: 7168, dexpert: 512, nroutedexperts: 32, nexpertspertoken: 8, nsharedexperts: 1, bs: 16, seed: 2291 }
  - { dhidden: 7168, dexpert: 512, nroutedexperts: 32, nexpertspertoken: 8, nsharedexperts: 1, bs: 128, seed: 81934 }
  - { dhidden: 7168, dexpert: 512, nroutedexperts: 32, nexpertspertoken: 8, nsharedexperts: 1, bs: 512, seed: 81934 }
  - { dhidden: 7168, dexpert: 2048, nroutedexperts: 32, nexpertspertoken: 8, nsharedexperts: 1, bs: 512, seed: 81934 }

ranking_by: geom
test_timeout: 540
benchmark_timeout: 540
ranked_timeout: 840

evaluator:
  tests_on_clones: false

# The modules beside a submission on the server, and the names in them. Nothing else of this
# workspace is there. A name with dots is one that the module imports from elsewhere.
server:
  modules:
    task: [input_t, output_t, TestSpec, torch, typing.Dict, typing.Tuple, typing.TypeVar]
    reference:
      [generate_input, ref_kernel, check_implementation, ref_kernel_pytorch, _dequant_mxfp4, _pad_to,
       MXFP4_BLOCK_SIZE, PAD_ALIGN, input_t, output_t, torch, F, math, typing.Dict, typing.Optional,
       typing.Tuple, utils.make_match_reference, aiter, aiter.ActivationType, aiter.QuantType,
       aiter.dtypes, aiter.fused_moe.fused_moe, aiter.utility.fp4_utils,
       aiter.ops.shuffle.shuffle_weight]
    utils:
      [make_match_reference, match_reference, verbose_allclose, verbose_allequal, set_seed,
       get_device, clear_l2_cache_large, _is_mla_case, random, np, torch, typing.Tuple]
  paths: [/home/runner/aiter]

# What GPU MODE's server refuses before it runs anything.
rules:
  max_bytes: 1000000
  max_compressed_bytes: 41000
  banned_words: [stream]
  suffixes: [.py, .cu, .cuh, .cpp]
  polite_names: true
  kernelguard: default
