"""The task's types. A submission may import them."""

from typing import TypedDict

import torch

# The vector and the output; float32.
input_t = tuple[torch.Tensor, torch.Tensor]
output_t = torch.Tensor


class TestSpec(TypedDict):
    size: int
    seed: int
