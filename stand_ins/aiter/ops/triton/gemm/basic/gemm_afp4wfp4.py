"""The Triton GEMMs of two quantised operands. A `config` is only checked."""

import torch
from aiter import _mxfp4
from aiter.ops.triton.gemm.basic._limits import check_launch
from torch import Tensor


def gemm_afp4wfp4(
    x: Tensor,
    w: Tensor,
    x_scales: Tensor,
    w_scales: Tensor,
    dtype: torch.dtype = torch.bfloat16,
    y: Tensor | None = None,
    config: dict | None = None,
    skip_reduce: bool = False,
) -> Tensor:
    check_launch(x, w, x_scales, w_scales, config=config)
    return _mxfp4.deliver(_mxfp4.product((x, x_scales), (w, w_scales)), dtype, y, skip_reduce)


def gemm_afp4wfp4_preshuffle(
    x: Tensor,
    w: Tensor,
    x_scales: Tensor,
    w_scales: Tensor,
    dtype: torch.dtype = torch.bfloat16,
    y: Tensor | None = None,
    config: dict | None = None,
    use_aot: bool = True,
    skip_reduce: bool = False,
) -> Tensor:
    """A's scales are shuffled only from 32 rows on."""
    check_launch(x, w, x_scales, w_scales, config=config, is_preshuffled=True)
    if config and (config["BLOCK_SIZE_M"] >= 32) != (len(x) >= 32):
        raise AssertionError("BLOCK_SIZE_M must be 32 or more exactly if A has 32 rows or more")
    if len(x) >= 32:
        x_scales = _mxfp4.preshuffled_scales(x_scales, len(x), x.shape[1] * 2)
    sums = _mxfp4.product((x, x_scales), _mxfp4.preshuffled_weights(w, w_scales))
    return _mxfp4.deliver(sums, dtype, y, skip_reduce)


gemm_afp4wfp4_preshuffled_weight_scales = gemm_afp4wfp4_preshuffle
