# The leaderboard that this workspace competes on. docs/formats.md describes every key.
version: 1
name: amd-mixed-mla
gpu: MI355X
deadline: 2026-04-07 07:59 # UTC
description: Decode attention of 16 heads over one shared latent cache, in bfloat16, FP8 or MXFP4.

inputs: [q, kv_data, qo_indptr, kv_indptr, config]
tolerance: { rtol: 0.1, atol: 0.1 }

tests:
  - { batchsize: 4, qseqlen: 1, kvseqlen: 1024, seed: 4220 }
  - { batchsize: 32, qseqlen: 1, kvseqlen: 1024, seed: 5412 }
  - { batchsize: 64, qseqlen: 1, kvseqlen: 8192, seed: 1360 }
  - { batchsize: 256, qseqlen: 1, kvseqlen: 8192, seed: 9826 }

benchmarks:
  - { batchsize: 4, qseqlen: 1, kvseqlen: 1024, seed: 4217 }
  - { batchsize: 4, qseqlen: 1, kvseqlen: 8192, seed: 4220 }
  - { batchsize: 32, qseqlen: 1, kvseqlen: 1024, seed: 5412 }
  - { batchsize: 32, qseqlen: 1, kvseqlen: 8192, seed: 5415 }
  - { batchsize: 64, qseqlen: 1, kvseqlen: 1024, seed: 1357 }
  - { batchsize: 64, qseqlen: 1, kvseqlen: 8192, seed: 1360 }
  - { batchsize: 256, qseqlen: 1, kvseqlen: 1024, seed: 9823 }
  - { batchsize: 256, qseqlen: 1, kvseqlen: 8192, seed: 9826 }

ranking_by: geom
test_timeout: 900
benchmark_timeout: 900
ranked_timeout: 1200

# The modules beside a submission on the server, and the names in them. Nothing else of this
# workspace is there. A name with dots is one that the module imports from elsewhere.
server:
  modules:
    task: [input_t, output_t, TestSpec, torch, typing.TypedDict, typing.TypeVar, typing.Union]
    reference:
      [generate_input, ref_kernel, check_implementation, quantize_fp8, quantize_mxfp4,
       dequantize_mxfp4, _make_mla_decode_metadata, _aiter_mla_decode, NUM_HEADS, NUM_KV_HEADS,
       KV_LORA_RANK, QK_ROPE_HEAD_DIM, QK_HEAD_DIM, V_HEAD_DIM, SM_SCALE, PAGE_SIZE, NUM_KV_SPLITS,
       FP8_DTYPE, Q_DTYPE, KV_DTYPE, input_t, output_t, torch, F, aiter_dtypes,
       utils.make_match_reference, aiter.mla.mla_decode_fwd, aiter.get_mla_metadata_info_v1,
       aiter.get_mla_metadata_v1, aiter.utility.fp4_utils.dynamic_mxfp4_quant,
       aiter.utility.fp4_utils.mxfp4_to_f32, aiter.utility.fp4_utils.e8m0_to_f32]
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
