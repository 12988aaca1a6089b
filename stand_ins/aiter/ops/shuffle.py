"""The weight layout of the preshuffled GEMMs."""

import torch
from aiter import _mxfp4
from torch import Tensor


def shuffle_weight(x: Tensor, layout: tuple[int, int] = (16, 16), use_int4: bool = False) -> Tensor:
    if tuple(layout) != (16, 16) or use_int4:
        raise NotImplementedError("a layout other than (16, 16)")
    if x.shape[-2] % 16 or x.shape[-1] % 32:
        raise AssertionError(f"{tuple(x.shape)} is no multiple of (16, 32)")
    rows = x.view(torch.uint8).flatten(0, -2)
    shuffled = _mxfp4.shuffle_weight(rows).view(x.dtype).view(x.shape)
    shuffled.is_shuffled = True  # which a clone or a view does not have
    return shuffled
