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
    x: torch.Tensor,
    x_scales: torch.Tensor,
    rows: torch.Tensor,
    panels: torch.Tensor,
    inner: torch.Tensor,
    inner_scales: torch.Tensor,
    bs: int,
    dhidden: int,
    dexpert: int,
    nroutedexperts: int,
    nsharedexperts: int,
    nexpertspertoken: int,
) -> None:
    """Rendering replaces this body. The arguments fill layer.h's struct, in order."""


MOST_TOKENS = 1024  # in one launch
SIZES = ("d_hidden", "d_expert", "n_routed_experts", "n_shared_experts", "n_experts_per_token")


def custom_kernel(data: input_t) -> output_t:
    hidden, *_, gate_up, down, gate_up_scales, down_scales, topk_weights, topk_ids, config = data
    sizes = [config[name] for name in SIZES]
    dhidden, dexpert = sizes[:2]
    (bs, choices), experts = topk_ids.shape, len(gate_up)
    if dhidden % 256 or dexpert % 256 or max(dhidden, dexpert) > 16384:
        raise ValueError("dhidden and dexpert must be multiples of 256, and at most 16,384")
    if experts > 1024 or choices > 16:
        raise ValueError("there may be at most 1,024 experts, and 16 for each token")
    if gate_up_scales.numel() >= 2**32:
        raise ValueError("the gate and up weights must be smaller than 64 GiB")
    inputs = hidden, topk_weights, topk_ids
    if [each.dtype for each in inputs] != [torch.bfloat16, torch.float32, torch.int32]:
        raise ValueError("tokens must be bfloat16, topk_weights float32 and topk_ids int32")
    if not all(each.is_contiguous() for each in inputs):
        raise ValueError("tokens, topk_weights and topk_ids must be contiguous")

    tokens = min(bs, MOST_TOKENS)
    tiles = experts + tokens * choices // 16  # each expert may have one that is not full
    shapes = (
        (tokens, dhidden // 2),  # x
        (tokens, dhidden // 32),  # x_scales
        (tokens * choices, 8),  # rows
        (tiles, 16),  # panels
        (tiles * 16, dexpert // 2),  # inner
        (tiles * 16, dexpert // 32),  # inner_scales
    )
    scratch = [torch.empty(shape, dtype=torch.uint8, device=hidden.device) for shape in shapes]
    output = torch.empty_like(hidden)
    weights = gate_up, gate_up_scales, down, down_scales
    for first in range(0, bs, MOST_TOKENS):
        part = slice(first, first + MOST_TOKENS)
        x, routing = hidden[part], (topk_weights[part], topk_ids[part])
        launch(x, *weights, *routing, output[part], *scratch, len(x), *sizes)
    return output
