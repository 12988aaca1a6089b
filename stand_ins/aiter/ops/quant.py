"""The MXFP4 quantisers behind `get_torch_quant` and its kin. None rounds as the task's does."""

import enum
from collections.abc import Callable

import torch
from aiter import _mxfp4
from aiter.utility import dtypes, fp4_utils
from torch import Tensor

Quantizer = Callable[..., tuple[Tensor, Tensor]]

QuantType = enum.Enum(
    "QuantType", "No per_Tensor per_Token per_1x32 per_1x128 per_128x128", start=0
)
ActivationType = enum.Enum("ActivationType", "No Silu Gelu Swiglu", start=-1)


def per_1x32_f4_quant(
    x: Tensor, scale: None = None, quant_dtype: torch.dtype = dtypes.fp4x2, shuffle: bool = False
) -> tuple[Tensor, Tensor]:
    """The scale follows the power of two that is nearest to the block's largest value."""
    _require_fp4(quant_dtype)
    packed, scales = _mxfp4.quantize(x.view(-1).view(-1, x.shape[-1]), rounds_up_at=1.5)
    scales = _mxfp4.shuffle_scales(scales) if shuffle else scales
    return packed.view(*x.shape[:-1], -1).view(quant_dtype), scales.view(dtypes.fp8_e8m0)


def per_1x32_f4_quant_hip(
    x: Tensor, scale: None = None, quant_dtype: torch.dtype = dtypes.fp4x2, shuffle: bool = False
) -> tuple[Tensor, Tensor]:
    if scale is not None or x.dim() != 2:
        raise ValueError("this quantiser takes 2 dimensions and no scale")
    return per_1x32_f4_quant(x, None, quant_dtype, shuffle)


def per_1x32_f4_quant_triton(
    x: Tensor, scale: None = None, quant_dtype: torch.dtype = dtypes.fp4x2, shuffle: bool = False
) -> tuple[Tensor, Tensor]:
    _require_fp4(quant_dtype)
    return fp4_utils.dynamic_mxfp4_quant(x, shuffle=shuffle)


def get_torch_quant(qType: QuantType) -> Quantizer:
    return _for_mxfp4(qType, per_1x32_f4_quant)


def get_hip_quant(qType: QuantType) -> Quantizer:
    return _for_mxfp4(qType, per_1x32_f4_quant_hip)


def get_triton_quant(qType: QuantType) -> Quantizer:
    return _for_mxfp4(qType, per_1x32_f4_quant_triton)


def _require_fp4(dtype: torch.dtype) -> None:
    if dtype != dtypes.fp4x2:
        raise AssertionError(f"this quantiser makes {dtypes.fp4x2}, not {dtype}")


def _for_mxfp4(kind: QuantType, quantizer: Quantizer) -> Quantizer:
    if kind != QuantType.per_1x32:
        raise NotImplementedError(str(kind))
    return quantizer
