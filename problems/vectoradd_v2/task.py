"""The task's types. A submission may import them."""

from typing import TypedDict

import torch

# a, b and the output: size x size, float16.
input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
output_t = torch.Tensor


class TestSpec(TypedDict):
    size: int
    seed: int
