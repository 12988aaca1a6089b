"""The Python half of sort_v2, which every rendered submission ends with."""

import ctypes

import torch

from task import input_t, output_t


def launch(x: torch.Tensor, output: torch.Tensor, size: int, count: ctypes.c_int64) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    x, output = data
    if not x.dtype == output.dtype == torch.float32:
        raise TypeError("both must be float32")
    if x.shape != output.shape or not output.is_contiguous():
        raise ValueError("the output must be contiguous, with the input's shape")
    if x.numel() >= 2**31:
        raise ValueError("the sort takes fewer than 2**31 elements")
    if abs(x.data_ptr() - output.data_ptr()) < x.nbytes:  # it cannot work in place
        x = x.clone()
    launch(x.contiguous(), output, len(x), x.numel())
    return output
