"""The assembly and CK GEMMs: plain A, shuffled B, and both scales shuffled."""

import torch
from aiter import _mxfp4
from torch import Tensor

# The tiles of the assembly kernels: for each number of rows, the most columns, in steps of 128.
_WIDEST = {32: 1024, 64: 1024, 96: 640, 128: 512, 160: 384, 192: 256, 224: 256, 256: 256}


def _kernel_name(layout: str, m: int, n: int) -> str:
    name = f"f4gemm_bf16_per1x32Fp4_{layout}_{m}x{n}"
    return f"_ZN5aiter{len(name)}{name}E"


_FOR_PLAIN_B = _kernel_name("noBpreShuffle", 256, 256)
_FOR_SHUFFLED_B = {
    _kernel_name("BpreShuffle", m, n) for m in _WIDEST for n in range(128, _WIDEST[m] + 1, 128)
}
_SPLITTING_K = {_kernel_name("BpreShuffle", *tile) for tile in ((256, 256), (128, 512))}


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
    if A.dtype == B.dtype == torch.uint8 or dtype == torch.float16:
        raise NotImplementedError("uint8 operands or a float16 result, which only some shapes take")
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
    """The kernel decides whether B is taken as shuffled. `bpreshuffle` changes nothing."""
    if (A.dtype, out.dtype) != (torch.float4_e2m1fn_x2, torch.bfloat16):
        raise RuntimeError(f"gemm_a4w4_asm has no kernel from {A.dtype} to {out.dtype}")
    if kernelName not in ("", _FOR_PLAIN_B, *_FOR_SHUFFLED_B):
        raise RuntimeError(f"gemm_a4w4_asm has no kernel {kernelName}")
    if bias is not None or (alpha, beta) != (1.0, 0.0):
        raise NotImplementedError("a bias, alpha or beta")
    if log2_k_split and kernelName in ("", *_SPLITTING_K):
        raise NotImplementedError("a split of K, whose parts are summed in bfloat16")
    if len(B) % 256 and kernelName in (_FOR_PLAIN_B, *_SPLITTING_K):
        raise NotImplementedError("this kernel and an N that ends inside one of its tiles")
    return _multiply(A, B, A_scale, B_scale, out, is_shuffled=kernelName != _FOR_PLAIN_B)


def gemm_a4w4_blockscale(
    XQ: Tensor, WQ: Tensor, x_scale: Tensor, w_scale: Tensor, Out: Tensor, splitK: int = 0
) -> Tensor:
    if XQ.dtype != WQ.dtype or x_scale.dtype != w_scale.dtype:
        raise RuntimeError("both operands, and both scales, must have the same dtype")
    if Out.dtype not in (torch.float16, torch.bfloat16):
        raise RuntimeError(f"gemm_a4w4_blockscale cannot write {Out.dtype}")
    if splitK:
        raise NotImplementedError("a split of K, whose parts are summed in 16 bits")
    return _multiply(XQ, WQ, x_scale, w_scale, Out, is_shuffled=True)


def _multiply(
    a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor, out: Tensor, *, is_shuffled: bool
) -> Tensor:
    if a.stride(1) != 1 or out.stride(1) != 1:
        raise NotImplementedError("an A or an output whose rows are not contiguous")
    m, n, k = len(a), len(b), a.shape[1] * 2
    weights = _mxfp4.memory_of(b, n, k // 2)
    weights = _mxfp4.unshuffle_weight(weights) if is_shuffled else weights
    left = a, _mxfp4.unshuffled_scales(a_scales, m, k)
    out[:m] = _mxfp4.product(left, (weights, _mxfp4.unshuffled_scales(b_scales, n, k)))
    return out
