"""The Python half of histogram_v2, which every rendered submission ends with."""

import ctypes

import torch

from task import input_t, output_t


def launch(x: torch.Tensor, output: torch.Tensor, size: int, count: ctypes.c_int64) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    x, output = data
    if x.dtype != torch.uint8 or output.dtype != torch.int64:
        raise TypeError("the input must be uint8, and the output int64")
    if output.shape != (256,) or not output.is_contiguous():
        raise ValueError("the output must be contiguous, with 256 elements")
    launch(x.contiguous(), output, len(x), x.numel())
    return output
