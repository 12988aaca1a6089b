"""What the stand-in's modules share: MXFP4's codes, scales and shuffled layouts, all as uint8.

Large matrices are taken a few rows at a time, since a task's weights can fill half the memory.
"""

import functools
import itertools

import torch
from torch import Tensor

BLOCK = 32
E2M1_VALUES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
NAN_SCALE = 0xFF

Quantized = tuple[Tensor, Tensor]  # packed codes and unshuffled scales


def round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def row_ranges(x: Tensor) -> list[slice]:
    """Runs of rows that are short enough for a CPU's cache."""
    step = max((1 << (19 if x.is_cpu else 27)) // max(x.shape[1], 1), 1)
    return [slice(start, start + step) for start in range(0, len(x), step)]


def encode(values: Tensor, *, ties_to_even: bool = True) -> Tensor:
    """Pack the nearest E2M1 codes. Otherwise a tie goes away from zero."""
    if values.dtype == torch.bfloat16:
        codes = _look_up(_bf16_codes(ties_to_even, values.device), values.view(torch.uint16))
    else:
        codes = _nearest_codes(values.float(), ties_to_even)
    pairs = codes.contiguous().view(torch.int16)
    return (pairs | pairs >> 4).to(torch.uint8)


def decode(packed: Tensor) -> Tensor:
    return _look_up(_value_pairs(packed.device), packed).view(torch.float32)


def quantize(x: Tensor, *, rounds_up_at: float = 1.75, ties_to_even: bool = True) -> Quantized:
    """A block's scale grows once the significand of its largest value reaches `rounds_up_at`."""
    if x.dim() != 2:
        raise ValueError(f"a quantiser takes 2 dimensions, not {x.dim()}")
    if x.shape[1] % BLOCK:
        raise NotImplementedError("rows that are no multiple of 32 long")
    packed = x.new_empty((len(x), x.shape[1] // 2), dtype=torch.uint8)
    scales = x.new_empty((len(x), x.shape[1] // BLOCK), dtype=torch.uint8)
    for rows in row_ranges(x):
        blocks = x[rows].contiguous().unflatten(1, (-1, BLOCK))
        if x.dtype == torch.bfloat16:  # without their signs, these order as integers do
            largest = (blocks.view(torch.int16) & 0x7FFF).amax(-1).int() << 16
        else:
            blocks = blocks.float()
            largest = blocks.abs().amax(-1).view(torch.int32)
        exponents = (((largest + int((2 - rounds_up_at) * 2**23)) >> 23) - 2).clamp(min=0)
        inverses = ((254 - exponents) << 23).view(torch.float32).to(blocks.dtype)
        packed[rows] = encode((blocks * inverses[..., None]).flatten(1), ties_to_even=ties_to_even)
        scales[rows] = exponents
    return packed, scales


def dequantize(packed: Tensor, scales: Tensor) -> Tensor:
    factors = scales.view(torch.float8_e8m0fnu).float()
    return decode(packed).unflatten(1, (-1, BLOCK)).mul_(factors[..., None]).flatten(1)


def shuffle_weight(packed: Tensor) -> Tensor:
    """Tiles of 16 rows by 16 bytes, along K first."""
    return packed.reshape(-1, 16, packed.shape[1] // 16, 16).transpose(1, 2).reshape(packed.shape)


def unshuffle_weight(tiles: Tensor) -> Tensor:
    return tiles.reshape(-1, tiles.shape[1] // 16, 16, 16).transpose(1, 2).reshape(tiles.shape)


def shuffle_scales(scales: Tensor) -> Tensor:
    """Tiles of 32 rows by 8 scales, with the rows padded to a multiple of 256."""
    rows, columns = scales.shape
    padded = scales.new_full((round_up(rows, 256), round_up(columns, 8)), NAN_SCALE)
    padded[:rows, :columns] = scales
    tiles = padded.view(-1, 2, 16, padded.shape[1] // 8, 2, 4)
    return tiles.permute(0, 3, 5, 2, 4, 1).reshape(padded.shape)


def memory_of(tensor: Tensor, rows: int, columns: int) -> Tensor:
    """The bytes from a tensor's address on, as a kernel that ignores its strides reads them."""
    return tensor.view(torch.uint8).as_strided((rows, columns), (columns, 1))


def unshuffled_scales(shuffled: Tensor, rows: int, k: int) -> Tensor:
    padded = memory_of(shuffled, round_up(rows, 32), round_up(k // BLOCK, 8))
    tiles = padded.view(-1, padded.shape[1] // 8, 4, 16, 2, 2)
    return tiles.permute(0, 5, 3, 1, 4, 2).reshape(padded.shape)[:rows, : k // BLOCK]


def preshuffled_weights(w: Tensor, w_scales: Tensor) -> Quantized:
    """The Triton GEMMs take each 16 rows of weights, and each 32 of scales, as one row."""
    n, k = w.shape[0] * 16, w.shape[1] // 8
    packed = unshuffle_weight(w.view(torch.uint8).reshape(n, k // 2))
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
    values = dequantize(a_codes, a_scales)
    parts = (dequantize(b_codes[rows], b_scales[rows]) for rows in row_ranges(b_codes))
    return torch.cat([values @ part.T for part in parts], dim=1)


def deliver(sums: Tensor, dtype: torch.dtype, y: Tensor | None, skip_reduce: bool | None) -> Tensor:
    """End a Triton GEMM."""
    if skip_reduce:
        raise NotImplementedError("skip_reduce, whose result depends on the tuning files")
    if y is None:
        return sums.to(dtype)
    y[: sums.shape[0], : sums.shape[1]] = sums
    return y


def _look_up(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(0, indices.flatten().int()).view(indices.shape)


def _nearest_codes(values: Tensor, ties_to_even: bool) -> Tensor:
    magnitude = values.abs()
    codes = values.signbit().to(torch.uint8) * 8
    for below, (low, high) in enumerate(itertools.pairwise(E2M1_VALUES)):
        stays = ties_to_even and below % 2 == 0
        codes += magnitude > (low + high) / 2 if stays else magnitude >= (low + high) / 2
    return codes


@functools.cache
def _bf16_codes(ties_to_even: bool, device: torch.device) -> Tensor:
    """The code of every bit pattern."""
    bits = torch.arange(1 << 16, dtype=torch.int32, device=device) << 16
    return _nearest_codes(bits.view(torch.float32), ties_to_even)


@functools.cache
def _value_pairs(device: torch.device) -> Tensor:
    """The two float32 values of every byte, as one int64."""
    values = (*E2M1_VALUES, *(-value for value in E2M1_VALUES))
    pairs = [(low, high) for high in values for low in values]
    return torch.tensor(pairs, dtype=torch.float32, device=device).view(torch.int64).flatten()
