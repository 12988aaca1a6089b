"""The assembly and CK GEMMs: plain A, shuffled B, and both scales shuffled."""

import torch
from aiter import _mxfp4
from torch import Tensor


def gemm_a4w4(
    A: Tensor,
    B: Tensor,
    A_scale: Tensor,
    B_scale: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype = torch.bfloat16,
    alpha: float = 1.0,
    beta: float = 0.0,
    bpreshuffle: bool = True,
) -> Tensor:
    """The result is the first rows of a buffer that is padded to a multiple of 32."""
    m, n = A.numel() // A.shape[-1], len(B)
    out = torch.full((_mxfp4.round_up(m, 32), n), torch.nan, dtype=dtype, device=A.device)
    gemm_a4w4_asm(A.view(m, -1), B, A_scale, B_scale, out, "", bias, alpha, beta, bpreshuffle)
    return out[:m].view(*A.shape[:-1], n)


def gemm_a4w4_asm(
    A: Tensor,
    B: Tensor,
    A_scale: Tensor,
    B_scale: Tensor,
    out: Tensor,
    kernelName: str,
    bias: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    bpreshuffle: bool = True,
    log2_k_split: int | None = None,
) -> Tensor:
    if bias is not None or (alpha, beta) != (1.0, 0.0):
        raise NotImplementedError("a bias, alpha or beta")
    m, n, k = len(A), len(B), A.shape[1] * 2
    weights = _mxfp4.memory_of(B, n, k // 2)
    weights = _mxfp4.unshuffle_weight(weights) if bpreshuffle else weights
    a = A, _mxfp4.unshuffled_scales(A_scale, m, k)
    out[:m] = _mxfp4.product(a, (weights, _mxfp4.unshuffled_scales(B_scale, n, k)))
    return out


def gemm_a4w4_blockscale(
    XQ: Tensor, WQ: Tensor, x_scale: Tensor, w_scale: Tensor, Out: Tensor, splitK: int = 0
) -> Tensor:
    return gemm_a4w4_asm(XQ, WQ, x_scale, w_scale, Out, "")
