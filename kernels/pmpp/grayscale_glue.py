"""The Python half of grayscale_v2, which every rendered submission ends with."""

import ctypes

import torch

from task import input_t, output_t


def launch(image: torch.Tensor, output: torch.Tensor, size: int, count: ctypes.c_int64) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    image, output = data
    if not image.dtype == output.dtype == torch.float32:
        raise TypeError("both must be float32")
    if image.shape != (*output.shape, 3) or not output.is_contiguous():
        raise ValueError("the output must be contiguous, with one element for each pixel")
    launch(image.contiguous(), output, len(image), output.numel())
    return output
