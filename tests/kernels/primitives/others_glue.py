import ctypes

import torch


def launch(x: torch.Tensor, output: torch.Tensor, job: ctypes.c_int64, n: ctypes.c_int64) -> None:
    """Rendering replaces this body."""


def custom_kernel(data):
    x, output, job = data
    launch(x, output, job, len(x))
    return output
