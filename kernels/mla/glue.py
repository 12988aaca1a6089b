"""The task's Python half, which every rendered submission ends with."""

import ctypes

import torch

from task import input_t, output_t


def launch(
    q: torch.Tensor,
    bf16_cache: torch.Tensor,
    fp8_cache: torch.Tensor,
    fp8_scale: torch.Tensor,
    mxfp4_cache: torch.Tensor,
    mxfp4_scales: torch.Tensor,
    mxfp4_scales_stride: ctypes.c_int64,
    cache_tokens: ctypes.c_int64,
    kv_indptr: torch.Tensor,
    parts: torch.Tensor,
    output: torch.Tensor,
    batchsize: int,
    qseqlen: int,
    kvseqlen: int,
    sm_scale: float,
) -> None:
    """Rendering replaces this body. The arguments fill problem.h's struct, in order."""


PARTS_BYTES = 256 * 16 * (512 * 2 + 8)  # problem.h's kMostParts * kPartBytes


def custom_kernel(data: input_t) -> output_t:
    q, kv_data, _, kv_indptr, config = data
    batch, per_sequence = len(kv_indptr) - 1, config["q_seq_len"]
    if (*q.shape[1:], config["v_head_dim"], config["num_kv_heads"]) != (16, 576, 512, 1):
        raise ValueError("the kernel takes 16 heads over one cache, keys of 576 and values of 512")
    if len(q) != batch * per_sequence:
        raise ValueError("every sequence must have q_seq_len queries")
    if len(q) > 2**20:
        raise ValueError("the kernel takes at most 1,048,576 queries")
    (fp8, fp8_scale), (mxfp4, mxfp4_scales) = kv_data["fp8"], kv_data["mxfp4"]
    if mxfp4_scales.stride(0) % 4:  # their rows are copied by dwords; the task pads them already
        mxfp4_scales = torch.nn.functional.pad(mxfp4_scales.view(torch.uint8)[:, :18], (0, 2))
    caches = kv_data["bf16"], fp8, fp8_scale, mxfp4, mxfp4_scales
    if (q.dtype, kv_indptr.dtype) != (torch.bfloat16, torch.int32):
        raise ValueError("q must be bfloat16, and kv_indptr int32")
    if not all(each.is_contiguous() for each in (q, kv_indptr, *caches[:-1])):
        raise ValueError("q, kv_indptr and the caches must be contiguous")

    output = torch.empty((len(q), 16, 512), dtype=torch.bfloat16, device=q.device)
    if len(q):
        parts = torch.empty(PARTS_BYTES, dtype=torch.uint8, device=q.device)
        sizes = batch, per_sequence, config["kv_seq_len"], config["sm_scale"]
        launch(q, *caches, mxfp4_scales.stride(0), len(fp8), kv_indptr, parts, output, *sizes)
    return output
