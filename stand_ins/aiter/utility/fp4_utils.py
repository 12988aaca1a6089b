"""Encoders, decoders, the scale shuffle, and the quantiser that the task does not use."""

import torch
from aiter import _mxfp4
from aiter.utility import dtypes
from torch import Tensor

_ONE = 127  # the scale byte


def mxfp4_to_f32(x: Tensor) -> Tensor:
    return _mxfp4.decode(x.view(torch.uint8))


def f32_to_mxfp4(x: Tensor) -> Tensor:
    return _mxfp4.encode(x).view(dtypes.fp4x2)


def e8m0_to_f32(scale_e8m0_biased: Tensor) -> Tensor:
    return scale_e8m0_biased.view(dtypes.fp8_e8m0).float()


def f32_to_e8m0(x: Tensor) -> Tensor:
    """The nearest power of two. Halfway goes up, except between the two smallest."""
    bits = x.view(torch.int32) & 0x7FFFFFFF
    rounded = (bits.long() + 2**22 - (bits < 2**23).long()) >> 23
    return rounded.clamp(max=0xFF).to(torch.uint8).view(dtypes.fp8_e8m0)


def e8m0_shuffle(scale: Tensor | None) -> Tensor | None:
    if scale is None or scale.dtype == torch.float32:
        return scale
    if scale.dim() != 2:
        raise AssertionError("the scales must have 2 dimensions")
    return _mxfp4.shuffle_scales(scale.view(torch.uint8)).view(scale.dtype)


def dynamic_mxfp4_quant(
    x: Tensor, scaling_mode: str = "even", shuffle: bool = False
) -> tuple[Tensor, Tensor]:
    """Ties round away from zero, unlike the task's. The scales are padded even if unshuffled."""
    packed, scales = _mxfp4.quantize(x, ties_to_even=False)
    rows, columns = scales.shape
    if shuffle and columns % 8 and rows > 32:
        raise NotImplementedError("a shuffle of rows that are no multiple of 256 long")
    shape = _mxfp4.round_up(rows, 256), _mxfp4.round_up(columns, 8)
    padded = scales.new_full(shape, _mxfp4.NAN_SCALE)
    if shuffle:
        padded[: _mxfp4.round_up(rows, 32)] = _ONE
    else:
        padded[:rows] = 0
    padded[:rows, :columns] = scales
    result = _mxfp4.shuffle_scales(padded) if shuffle else padded
    return packed.view(dtypes.fp4x2), result.view(dtypes.fp8_e8m0)
