"""The task's Python half, which every rendered submission ends with."""

import torch

from task import input_t, output_t


def launch(x: torch.Tensor, y: torch.Tensor, total: torch.Tensor, size: int) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    x, y = data
    total = torch.empty_like(x)
    launch(x, y, total, x.numel())
    return total
