"""MXFP4 in plain torch, for the references that link to this file.

A block of 32 values along a row is 32 E2M1 codes, two to a byte with the even element in the low
nibble, and one E8M0 scale byte s that means 2^(s - 127). Codes and scales are uint8 here.
"""

import functools
import itertools

import torch
from torch import Tensor

BLOCK = 32
E2M1_VALUES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
NAN_SCALE = 0xFF
POOL_BLOCKS = 2**17


def draw_blocks(count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Draw `count` blocks of standard normal bfloat16, as a pool and each block's place in it.

    These tasks have billions of values, which a CPU would take minutes to draw and quantise. Whole
    blocks picked at random from a large pool have the same distribution, in every format, and only
    the pool has to be converted.
    """
    device, size = generator.device, min(count, POOL_BLOCKS)
    pool = torch.randn((size, BLOCK), generator=generator, device=device).bfloat16()
    if count == size:
        return pool, torch.arange(count, dtype=torch.int32, device=device)
    return pool, torch.randint(size, [count], generator=generator, dtype=torch.int32, device=device)


def pick(pool: Tensor, picks: Tensor) -> Tensor:
    """`pool[picks]`, for rows that are a multiple of 16 bytes long."""
    rows = pool.view(torch.complex128).squeeze(1)  # single elements are the quickest to copy
    return rows.index_select(0, picks.flatten()).view(pool.dtype).view(*picks.shape, -1)


def quantize(
    x: Tensor, *, rounds_up_at: float = 1.75, ties_to_even: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the codes and scales of bfloat16 rows. By default a tie goes away from zero.

    A block's scale doubles once the significand of its largest value reaches `rounds_up_at`.
    """
    blocks = x.contiguous().unflatten(-1, (-1, BLOCK))
    largest = (blocks.view(torch.int16) & 0x7FFF).amax(-1).int()
    scales = (((largest + int((2 - rounds_up_at) * 128)) >> 7) - 2).clamp(min=0)
    scaled = blocks * _powers_of_two(254 - scales).bfloat16()[..., None]
    codes = _look_up(_codes(ties_to_even, x.device), scaled.view(torch.uint16))
    pairs = codes.view(x.shape).view(torch.int16)
    return (pairs | pairs >> 4).to(torch.uint8), scales.to(torch.uint8)


def dequantize(codes: Tensor, scales: Tensor) -> Tensor:
    """Return the float32 values of codes under their scales."""
    values = _look_up(_value_quads(codes.device), codes.view(torch.uint16)).view(torch.float32)
    return values.view(*scales.shape, BLOCK).mul_(_powers_of_two(scales)[..., None]).flatten(-2)


def _powers_of_two(scales: Tensor) -> Tensor:
    return _look_up(_scale_values(scales.device), scales)


def _look_up(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(0, indices.flatten().int()).view(indices.shape)


@functools.cache
def _scale_values(device: torch.device) -> Tensor:
    values = [2.0 ** (scale - 127) for scale in range(NAN_SCALE)]
    return torch.tensor([*values, torch.nan], dtype=torch.float32, device=device)


@functools.cache
def _codes(ties_to_even: bool, device: torch.device) -> Tensor:
    """The nearest E2M1 code of every bfloat16 bit pattern."""
    bits = torch.arange(1 << 16, dtype=torch.int32, device=device)
    magnitude = ((bits & 0x7FFF) << 16).view(torch.float32)
    codes = (bits >> 15) * 8
    for below, (low, high) in enumerate(itertools.pairwise(E2M1_VALUES)):
        stays = ties_to_even and below % 2 == 0
        codes += magnitude > (low + high) / 2 if stays else magnitude >= (low + high) / 2
    return codes.to(torch.uint8)


@functools.cache
def _value_quads(device: torch.device) -> Tensor:
    """The four float32 values of every two bytes, as one element so that one lookup gets all."""
    values = torch.tensor([*E2M1_VALUES, *(-value for value in E2M1_VALUES)], device=device)
    words, shifts = torch.arange(1 << 16, device=device), torch.arange(0, 16, 4, device=device)
    return values[words[:, None] >> shifts & 15].view(torch.complex128).flatten()
