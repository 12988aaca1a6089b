"""The types of the amd-mxfp4-mm task. A submission may import them, as it can on the server."""

from typing import TypedDict

import torch

# (A, B, B_q, B_shuffle, B_scale_sh); reference.generate_input describes each.
input_t = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]

# C: m × n, bfloat16.
output_t = torch.Tensor


class TestSpec(TypedDict):
    m: int
    n: int
    k: int
    seed: int
