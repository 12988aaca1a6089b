"""amd-moe-mxfp4 in plain torch, on CPU or GPU: a layer of gated experts in MXFP4.

Each token goes to the experts that `topk_ids` names. An expert computes
down(silu(gate(x)) * up(x)), and the token's output is their sum, weighted by `topk_weights`. As in
aiter, which is the server's reference, the input of both products is quantised from bfloat16.
"""

import math
from typing import NamedTuple

import mxfp4
import torch
from torch import Tensor

from task import input_t, output_t

MXFP4_BLOCK_SIZE = mxfp4.BLOCK
PAD_ALIGN = 256
RTOL = ATOL = 5e-2
MAX_WEIGHTS = 2**33  # over twice the task's largest layer
MAX_ACTIVATIONS = 2**28


class Weights(NamedTuple):
    """One matrix of every expert, in the task's dtypes."""

    codes: Tensor  # experts × rows × columns / 2
    scales: Tensor  # (experts × rows) × columns / 32
    shuffled_codes: Tensor  # in tiles of 16 rows by one block, along the columns first
    shuffled_scales: Tensor  # in tiles of 32 rows by 8 blocks


def generate_input(
    dhidden: int,
    dexpert: int,
    nroutedexperts: int,
    nexpertspertoken: int,
    nsharedexperts: int,
    bs: int,
    seed: int,
) -> input_t:
    """Return the tokens, the weights as they are and shuffled, the routing, and the sizes.

    An expert's gate_up matrix is 2 dexpert × dhidden, with the gate's rows first. Its down matrix
    is dhidden × dexpert. The shared experts come last, and take every token with a weight of 1.
    """
    experts, choices = nroutedexperts + nsharedexperts, nexpertspertoken + nsharedexperts
    if min(dhidden, dexpert) < 1 or dhidden % PAD_ALIGN or dexpert % PAD_ALIGN:
        raise ValueError(f"dhidden and dexpert must be positive multiples of {PAD_ALIGN}")
    if bs < 1 or nsharedexperts < 0 or not 1 <= nexpertspertoken <= nroutedexperts:
        raise ValueError("bs must be positive, and nexpertspertoken from 1 to nroutedexperts")
    if 3 * experts * dhidden * dexpert > MAX_WEIGHTS or bs * dhidden > MAX_ACTIVATIONS:
        raise ValueError(f"the limits are {MAX_WEIGHTS:,} weights and {MAX_ACTIVATIONS:,} inputs")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device=device).manual_seed(seed)

    hidden_states, router = (
        torch.randn((rows, dhidden), generator=generator, device=device).bfloat16()
        for rows in (bs, nroutedexperts)
    )
    logits = hidden_states.float() @ (router / math.sqrt(dhidden)).float().T
    weights, ids = logits.bfloat16().softmax(-1).topk(nexpertspertoken, sorted=False)
    shared = torch.arange(nroutedexperts, experts, device=device).expand(bs, -1)
    topk_weights = torch.cat([weights.float(), torch.ones_like(shared)], dim=1)
    topk_ids = torch.cat([ids, shared], dim=1).int()

    gate_up = _draw_weights(experts, 2 * dexpert, dhidden, generator)
    down = _draw_weights(experts, dhidden, dexpert, generator)
    config = {
        "d_hidden": dhidden,
        "d_expert": dexpert,
        "d_hidden_pad": dhidden,
        "d_expert_pad": dexpert,
        "n_routed_experts": nroutedexperts,
        "n_shared_experts": nsharedexperts,
        "n_experts_per_token": nexpertspertoken,
        "total_top_k": choices,
        "bs": bs,
    }
    for weights in (gate_up, down):
        vars(weights.shuffled_codes).update(is_shuffled=True)  # aiter picks its kernels by this
    return (
        hidden_states,
        *(gate_up.codes, down.codes),
        *(gate_up.scales, down.scales),
        *(gate_up.shuffled_codes, down.shuffled_codes),
        *(gate_up.shuffled_scales, down.shuffled_scales),
        topk_weights,
        topk_ids,
        config,
    )


def ref_kernel(data: input_t) -> output_t:
    hidden_states, gate_up, down, gate_up_scales, down_scales, *_, topk_weights, topk_ids, _ = data
    x = _through_mxfp4(hidden_states)
    sums = torch.zeros_like(x)
    for expert in topk_ids.unique().tolist():
        tokens, choices = (topk_ids == expert).nonzero(as_tuple=True)
        gate, up = _project(x[tokens], gate_up, gate_up_scales, expert).chunk(2, dim=1)
        inner = _through_mxfp4((torch.nn.functional.silu(gate) * up).bfloat16())
        result = _project(inner, down, down_scales, expert)
        sums.index_add_(0, tokens, result * topk_weights[tokens, choices, None])
    return sums.bfloat16()


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    """Judge `output` as the server does, down to the bound being evaluated in bfloat16."""
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    error = (output.float() - expected.float()).abs()
    if wrong := int((~(error <= ATOL + RTOL * expected.abs())).sum()):
        return False, f"Number of mismatched elements: {wrong}"
    return True, f"Maximum error: {error.max()}"


def _through_mxfp4(x: Tensor) -> Tensor:
    return mxfp4.dequantize(*mxfp4.quantize(x))


def _project(x: Tensor, codes: Tensor, scales: Tensor, expert: int) -> Tensor:
    """x times one expert's matrix transposed, a few rows at a time so that they stay cached."""
    step = max((1 << (19 if x.is_cpu else 26)) // x.shape[1], 64)
    scales = scales.view(torch.uint8).unflatten(0, (len(codes), -1))[expert]
    parts = zip(codes.view(torch.uint8)[expert].split(step), scales.split(step), strict=True)
    return torch.cat([x @ mxfp4.dequantize(*part).T for part in parts], dim=1)


def _draw_weights(experts: int, rows: int, columns: int, generator: torch.Generator) -> Weights:
    """Normal values with a variance of 1 / columns, quantised as aiter's torch quantiser does."""
    blocks = columns // mxfp4.BLOCK
    pool, picks = mxfp4.draw_blocks(experts * rows * blocks, generator)
    codes, scales = mxfp4.quantize(pool / math.sqrt(columns), rounds_up_at=1.5, ties_to_even=True)
    scales = scales.flatten().index_select(0, picks).view(-1, blocks)
    scale_tiles = scales.view(-1, 2, 16, blocks // 8, 2, 4).permute(0, 3, 5, 2, 4, 1)

    def matrices(order: Tensor) -> Tensor:
        return mxfp4.pick(codes, order).view(experts, rows, -1).view(torch.float4_e2m1fn_x2)

    return Weights(
        matrices(picks),
        scales.view(torch.float8_e8m0fnu),
        matrices(picks.view(-1, 16, blocks).transpose(1, 2)),
        scale_tiles.reshape(scales.shape).view(torch.float8_e8m0fnu),
    )
