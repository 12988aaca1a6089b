"""The task's Python half, which every rendered submission ends with."""

import torch

from task import input_t, output_t


def launch(
    hidden: torch.Tensor,
    gate_up: torch.Tensor,
    gate_up_scales: torch.Tensor,
    down: torch.Tensor,
    down_scales: torch.Tensor,
    topk_weights: torch.Tensor,
    topk_ids: torch.Tensor,
    output: torch.Tensor,
    bs: int,
    dhidden: int,
    dexpert: int,
    nroutedexperts: int,
    nsharedexperts: int,
    nexpertspertoken: int,
) -> None:
    """Rendering replaces this body. The arguments fill experts.hip's struct, in order."""


_SIZES = "bs d_hidden d_expert n_routed_experts n_shared_experts n_experts_per_token"


def custom_kernel(data: input_t) -> output_t:
    hidden, gate_up, down, gate_up_scales, down_scales, *_, topk_weights, topk_ids, config = data
    if config["d_hidden"] % 256 or config["d_expert"] % 256:
        raise ValueError("dhidden and dexpert must be multiples of 256")
    output = torch.empty_like(hidden)
    weights = gate_up, gate_up_scales, down, down_scales
    sizes = (config[name] for name in _SIZES.split())
    launch(hidden, *weights, topk_weights, topk_ids, output, *sizes)
    return output
