"""amd-mixed-mla in plain torch, on CPU or GPU: the decode step of multi-head latent attention.

All 16 heads share one cache. A token's 576 numbers are its key, and the first 512 of them its
value. The cache comes in three formats, and a submission may read any. As on the server, the
reference reads the FP8 one, with the queries quantised to FP8 too.
"""

import itertools

import mxfp4
import torch
from torch import Tensor

from task import input_t, output_t

NUM_HEADS, NUM_KV_HEADS = 16, 1
V_HEAD_DIM = KV_LORA_RANK = 512
QK_ROPE_HEAD_DIM = 64
QK_HEAD_DIM = KV_LORA_RANK + QK_ROPE_HEAD_DIM
SM_SCALE = 1 / QK_HEAD_DIM**0.5
FP8_DTYPE = torch.float8_e4m3fn

RTOL = ATOL = 0.1
MISMATCHES_ALLOWED = 0.05  # of the output's elements
MAX_TOKENS = 2**23  # four times the task's largest cache


def generate_input(batchsize: int, qseqlen: int, kvseqlen: int, seed: int) -> input_t:
    """Return the queries, the cache, where each sequence starts in both, and the sizes.

    q is queries × 16 × 576 in bfloat16. kv_data["bf16"] is tokens × 1 × 576. kv_data["fp8"] is the
    same in E4M3, and one float32 scale. kv_data["mxfp4"] is tokens × 1 × 288 bytes of codes, and
    their scales, of which each token has 18 in a row of 24.
    """
    if batchsize < 1 or not 1 <= qseqlen <= kvseqlen:
        raise ValueError("batchsize must be positive, and qseqlen from 1 to kvseqlen")
    if batchsize * max(kvseqlen, qseqlen * NUM_HEADS) > MAX_TOKENS:
        raise ValueError(f"the cache and q may each have at most {MAX_TOKENS:,} rows")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device=device).manual_seed(seed)
    shape = (batchsize * qseqlen, NUM_HEADS, QK_HEAD_DIM)
    q = torch.randn(shape, generator=generator, device=device).bfloat16()
    sequences = torch.arange(batchsize + 1, dtype=torch.int32, device=device)
    config = {
        "batch_size": batchsize,
        "num_heads": NUM_HEADS,
        "num_kv_heads": NUM_KV_HEADS,
        "qk_head_dim": QK_HEAD_DIM,
        "kv_lora_rank": KV_LORA_RANK,
        "qk_rope_head_dim": QK_ROPE_HEAD_DIM,
        "v_head_dim": V_HEAD_DIM,
        "q_seq_len": qseqlen,
        "kv_seq_len": kvseqlen,
        "sm_scale": SM_SCALE,
    }
    kv_data = _draw_cache(batchsize * kvseqlen, generator)
    return q, kv_data, sequences * qseqlen, sequences * kvseqlen, config


def ref_kernel(data: input_t) -> output_t:
    """Causal attention in float32: the queries of a sequence belong to its last tokens."""
    q, kv_data, qo_indptr, kv_indptr, config = data
    (q_fp8, q_scale), (cache, cache_scale) = quantize_fp8(q), kv_data["fp8"]
    queries = _widen(q_fp8) * (q_scale * cache_scale * config["sm_scale"])
    output = q.new_empty((len(q), NUM_HEADS, V_HEAD_DIM))
    sequences = (itertools.pairwise(each.tolist()) for each in (qo_indptr, kv_indptr))
    for (first, last), (start, end) in zip(*sequences, strict=True):
        keys = _widen(cache[start:end, 0])
        for query in range(first, last):
            seen = keys[: len(keys) - (last - 1 - query)]
            weights = (queries[query] @ seen.T).softmax(-1)
            output[query] = weights @ seen[:, :V_HEAD_DIM] * cache_scale
    return output


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    """Judge `output` as the server does. That is loose: most outputs are smaller than ATOL."""
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    error = (output.float() - expected.float()).abs()
    if (error <= ATOL + RTOL * expected.abs()).all():
        return True, f"Maximum error: {error.max()}"
    wrong = int((~torch.isclose(output, expected, rtol=RTOL, atol=ATOL)).sum())
    if wrong <= MISMATCHES_ALLOWED * output.numel():
        return True, f"warning: mismatch_ratio={wrong / output.numel():.6f}"
    return False, f"Number of mismatched elements: {wrong}"


def quantize_fp8(tensor: Tensor) -> tuple[Tensor, Tensor]:
    """Return E4M3 values and their one scale, which takes the largest magnitude to 448."""
    limit = torch.finfo(FP8_DTYPE).max
    scale = tensor.abs().amax().clamp(min=1e-12) / limit
    return (tensor / scale).clamp(-limit, limit).to(FP8_DTYPE), scale.float().reshape(1)


def _draw_cache(tokens: int, generator: torch.Generator) -> dict[str, object]:
    blocks = QK_HEAD_DIM // mxfp4.BLOCK
    pool, picks = mxfp4.draw_blocks(tokens * blocks, generator)
    picks = picks.view(tokens, NUM_KV_HEADS, blocks)
    # A block that nothing picks must not decide the FP8 scale.
    pool[torch.bincount(picks.flatten(), minlength=len(pool)) == 0] = 0
    fp8, fp8_scale = quantize_fp8(pool)
    codes, scales = mxfp4.quantize(pool)

    # aiter pads the scales to 256 rows, which it leaves uninitialised, and to 8 columns.
    padded = scales.new_zeros((tokens + -tokens % 256, blocks + -blocks % 8))
    padded[tokens:] = mxfp4.NAN_SCALE
    padded[:tokens, :blocks] = scales.flatten().index_select(0, picks.flatten()).view(tokens, -1)
    return {
        "bf16": mxfp4.pick(pool, picks).flatten(-2),
        "fp8": (mxfp4.pick(fp8, picks).flatten(-2), fp8_scale),
        "mxfp4": (
            mxfp4.pick(codes, picks).flatten(-2).view(torch.float4_e2m1fn_x2),
            padded.view(torch.float8_e8m0fnu),
        ),
    }


def _widen(x: Tensor) -> Tensor:
    """Finite E4M3 as float32. Through float16's bits, a CPU converts whole vectors at once."""
    bits = x.view(torch.int8).short().bitwise_left_shift_(7).bitwise_and_(~0x4000)
    return bits.view(torch.float16).float().mul_(256)
