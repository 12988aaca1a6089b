"""The Python half of vectorsum_v2, which every rendered submission ends with."""

import ctypes

import torch

from task import input_t, output_t


def launch(x: torch.Tensor, output: torch.Tensor, size: int, count: ctypes.c_int64) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    x, output = data
    if not x.dtype == output.dtype == torch.float32:
        raise TypeError("both must be float32")
    if not output.numel():
        raise ValueError("the output must have an element")
    launch(x.contiguous(), output, len(x), x.numel())
    return output[0]
