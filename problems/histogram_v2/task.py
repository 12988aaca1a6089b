"""The task's types. A submission may import them."""

from typing import TypedDict

import torch

# The uint8 vector, and the output of 256 int64.
input_t = tuple[torch.Tensor, torch.Tensor]
output_t = torch.Tensor


class TestSpec(TypedDict):
    size: int
    contention: int
    seed: int
