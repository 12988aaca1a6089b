"""The Triton GEMMs that quantise A themselves. A `config` is only checked."""

import torch
from aiter import _mxfp4
from aiter.ops.triton.gemm.basic._limits import check_launch
from torch import Tensor


def gemm_a16wfp4(
    x: Tensor,
    w: Tensor,
    w_scales: Tensor,
    atomic_add: bool = False,
    dtype: torch.dtype = torch.bfloat16,
    y: Tensor | None = None,
    config: dict | None = None,
) -> Tensor:
    check_launch(x, w, w_scales, config=config or None)
    sums = _mxfp4.product(_mxfp4.quantize(x), (w, w_scales))
    return _mxfp4.deliver(sums + y if atomic_add and y is not None else sums, dtype, y, False)


def gemm_a16wfp4_preshuffle(
    x: Tensor,
    w: Tensor,
    w_scales: Tensor,
    prequant: bool = True,
    dtype: torch.dtype = torch.bfloat16,
    y: Tensor | None = None,
    config: dict | None = None,
    skip_reduce: bool = False,
) -> Tensor:
    if not prequant:
        raise AssertionError("aiter has no kernel for prequant=False")
    check_launch(x, w, w_scales, config=config, is_preshuffled=True)
    sums = _mxfp4.product(_mxfp4.quantize(x), _mxfp4.preshuffled_weights(w, w_scales))
    return _mxfp4.deliver(sums, dtype, y, skip_reduce)
