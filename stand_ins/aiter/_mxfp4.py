"""What the stand-in's modules share, on top of the workspace's reference.py."""

import itertools

import torch
from torch import Tensor

import reference
from reference import BLOCK, E2M1_VALUES

Quantized = tuple[Tensor, Tensor]  # packed codes and unshuffled scales, as uint8


def round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def encode(values: Tensor, *, ties_to_even: bool = True) -> Tensor:
    """Pack the nearest E2M1 codes. Otherwise a tie goes away from zero."""
    magnitude = values.float().abs()
    codes = values.signbit().to(torch.uint8) * 8
    for below, (low, high) in enumerate(itertools.pairwise(E2M1_VALUES)):
        stays = ties_to_even and below % 2 == 0
        codes += magnitude > (low + high) / 2 if stays else magnitude >= (low + high) / 2
    return codes[..., 0::2] | codes[..., 1::2] << 4


def quantize(x: Tensor, *, rounds_up_at: float = 1.75, ties_to_even: bool = True) -> Quantized:
    """A block's scale grows once the significand of its largest value reaches `rounds_up_at`."""
    if x.shape[1] % BLOCK:
        raise NotImplementedError("rows that are no multiple of 32 long")
    if (x.dtype, rounds_up_at, ties_to_even) == (torch.bfloat16, 1.75, True):
        return reference.quantize(x)
    blocks = x.float().unflatten(1, (-1, BLOCK))
    carried = blocks.abs().amax(-1).view(torch.int32) + int((2 - rounds_up_at) * 2**23)
    scales = ((carried >> 23) - 2).clamp(min=0)
    scaled = blocks * ((254 - scales) << 23).view(torch.float32)[..., None]
    return encode(scaled.flatten(1), ties_to_even=ties_to_even), scales.to(torch.uint8)


def memory_of(tensor: Tensor, rows: int, columns: int) -> Tensor:
    """The bytes from a tensor's address on, as a kernel that ignores its strides reads them."""
    return tensor.view(torch.uint8).as_strided((rows, columns), (columns, 1))


def unshuffled_scales(shuffled: Tensor, rows: int, k: int) -> Tensor:
    padded = memory_of(shuffled, round_up(rows, 32), round_up(k // BLOCK, 8))
    return reference.unshuffle_scales(padded, rows, k // BLOCK)


def preshuffled_weights(w: Tensor, w_scales: Tensor) -> Quantized:
    """The Triton GEMMs take each 16 rows of weights, and each 32 of scales, as one row."""
    n, k = w.shape[0] * 16, w.shape[1] // 8
    packed = reference.unshuffle_weight(w.view(torch.uint8).reshape(n, k // 2))
    return packed, preshuffled_scales(w_scales, n, k)


def preshuffled_scales(scales: Tensor, rows: int, k: int) -> Tensor:
    """Unlike the assembly kernels, the Triton ones follow the scales' strides."""
    width = 32 * round_up(k // BLOCK, 8)
    tiles = scales.view(torch.uint8).as_strided((round_up(rows, 32) // 32, width), scales.stride())
    return unshuffled_scales(tiles.contiguous(), rows, k)


def product(a: Quantized, b: Quantized) -> Tensor:
    """A times B transposed, in float32. Scales may be padded."""
    (a_codes, a_scales), (b_codes, b_scales) = (
        (codes.view(torch.uint8), scales.view(torch.uint8)[: len(codes), : codes.shape[1] // 16])
        for codes, scales in (a, b)
    )
    return reference.multiply(reference.dequantize(a_codes, a_scales), b_codes, b_scales)


def deliver(sums: Tensor, dtype: torch.dtype, y: Tensor | None, skip_reduce: bool | None) -> Tensor:
    """End a Triton GEMM."""
    if skip_reduce:
        raise NotImplementedError("skip_reduce, whose result depends on the tuning files")
    if y is None:
        return sums.to(dtype)
    y[: sums.shape[0], : sums.shape[1]] = sums
    return y
