"""The types of the amd-moe-mxfp4 task. A submission may import them, as it can on the server."""

from typing import Any, TypedDict

from torch import Tensor

# reference.generate_input describes each.
input_t = tuple[
    Tensor,  # hidden_states
    Tensor,  # gate_up_weight
    Tensor,  # down_weight
    Tensor,  # gate_up_weight_scale
    Tensor,  # down_weight_scale
    Tensor,  # gate_up_weight_shuffled
    Tensor,  # down_weight_shuffled
    Tensor,  # gate_up_weight_scale_shuffled
    Tensor,  # down_weight_scale_shuffled
    Tensor,  # topk_weights
    Tensor,  # topk_ids
    dict[str, Any],  # config
]

# bs × dhidden, bfloat16.
output_t = Tensor


class TestSpec(TypedDict):
    dhidden: int
    dexpert: int
    nroutedexperts: int
    nexpertspertoken: int
    nsharedexperts: int
    bs: int
    seed: int
