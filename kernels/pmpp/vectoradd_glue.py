"""The Python half of vectoradd_v2, which every rendered submission ends with."""

import ctypes

import torch

from task import input_t, output_t


def launch(
    a: torch.Tensor, b: torch.Tensor, output: torch.Tensor, size: int, count: ctypes.c_int64
) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    a, b, output = data
    if not a.dtype == b.dtype == output.dtype == torch.float16:
        raise TypeError("all three must be float16")
    if not a.shape == b.shape == output.shape or not output.is_contiguous():
        raise ValueError("all three must have one shape, and the output must be contiguous")
    launch(a.contiguous(), b.contiguous(), output, len(a), a.numel())
    return output
