"""A layer of gated experts with MXFP4 weights and activations, as aiter's two-stage path has it."""

import torch
from torch import Tensor

from aiter import _mxfp4
from aiter.ops.quant import ActivationType, QuantType


def fused_moe(
    hidden_states: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weight: Tensor,
    topk_ids: Tensor,
    expert_mask: Tensor | None = None,
    activation: ActivationType = ActivationType.Silu,
    quant_type: QuantType = QuantType.No,
    doweight_stage1: bool = False,
    w1_scale: Tensor | None = None,
    w2_scale: Tensor | None = None,
    a1_scale: Tensor | None = None,
    a2_scale: Tensor | None = None,
    block_size_M: int | None = None,
    num_local_tokens: Tensor | None = None,
    moe_sorting_dispatch_policy: int = 0,
    dtype: torch.dtype | None = None,
    hidden_pad: int = 0,
    intermediate_pad: int = 0,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    splitk: int = 0,
) -> Tensor:
    """Weights and scales come shuffled. The experts' results are summed in float32.

    The input of each GEMM is quantised, with ties away from zero. Where aiter's tuning tables split
    K, it skips that and multiplies in bfloat16; this does not follow the tables.
    """
    if (activation, quant_type) != (ActivationType.Silu, QuantType.per_1x32):
        raise NotImplementedError(f"{activation} and {quant_type}")
    if any(each is not None for each in (expert_mask, num_local_tokens, bias1, bias2)):
        raise NotImplementedError("an expert mask, num_local_tokens or a bias")
    if doweight_stage1 or hidden_pad or intermediate_pad:
        raise NotImplementedError("doweight_stage1 or padded sizes")
    dtype = dtype or hidden_states.dtype
    if dtype not in (torch.float16, torch.bfloat16):
        raise AssertionError(f"fused_moe cannot write {dtype}")
    if topk_weight.dtype != torch.float32:
        raise RuntimeError("topk_weight must be float32")
    if topk_ids.dtype != torch.int32 or {w1.dtype, w2.dtype} != {torch.float4_e2m1fn_x2}:
        raise NotImplementedError("topk_ids that are not int32, or weights that are not fp4x2")
    if not all(getattr(each, "is_shuffled", False) for each in (w1, w2)):
        raise NotImplementedError("weights that lack is_shuffled, as a clone or a view does")
    if (block_size_M or 32) not in (32, 64, 128):
        raise NotImplementedError(f"block_size_M = {block_size_M}")
    codes, scales = _mxfp4.quantize(hidden_states, ties_to_even=False)
    sums = torch.zeros_like(hidden_states, dtype=torch.float32)
    for expert in topk_ids.unique().tolist():
        tokens, choices = (topk_ids == expert).nonzero(as_tuple=True)
        both = _mxfp4.product((codes[tokens], scales[tokens]), _weights(w1, w1_scale, expert))
        gate, up = both.chunk(2, dim=1)
        inner = (torch.nn.functional.silu(gate) * up).to(dtype)
        down = _weights(w2, w2_scale, expert)
        result = _mxfp4.product(_mxfp4.quantize(inner, ties_to_even=False), down)
        sums.index_add_(0, tokens, result * topk_weight[tokens, choices, None])
    return sums.to(dtype)


def _weights(weights: Tensor, scales: Tensor, expert: int) -> _mxfp4.Quantized:
    """One expert's, unshuffled."""
    rows, k = weights.shape[1], weights.shape[2] * 2
    own = scales.view(-1, _mxfp4.round_up(k // _mxfp4.BLOCK, 8))[expert * rows :]
    packed = _mxfp4.unshuffle_weight(weights.view(torch.uint8)[expert])
    return packed, _mxfp4.unshuffled_scales(own, rows, k)
