"""The task's Python half, which every rendered submission ends with."""

import torch

from task import input_t, output_t


def launch(
    a: torch.Tensor,
    b: torch.Tensor,
    b_scales: torch.Tensor,
    c: torch.Tensor,
    m: int,
    n: int,
    k: int,
) -> None:
    """Rendering replaces this body. The arguments fill common/problem.h's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    a, _, _, b_shuffle, b_scale_sh = data
    m, k = a.shape
    n = b_shuffle.shape[0]
    if n % 64 or k % 64:
        raise ValueError("n and k must be multiples of 64")
    c = torch.empty((m, n), dtype=torch.bfloat16, device=a.device)
    launch(a, b_shuffle, b_scale_sh, c, m, n, k)
    return c
