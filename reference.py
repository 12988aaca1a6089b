"""amd-mxfp4-mm in plain torch, on CPU or GPU: quantise A to MXFP4, multiply by B transposed.

MXFP4 stores each block of 32 values along a row as 32 E2M1 codes, two to a byte with the even
element in the low nibble, and one E8M0 scale byte s that means 2^(s - 127). Everything here works
on uint8, because torch can do little with the FP4 and E8M0 dtypes beyond viewing them.
"""

import functools

import torch

from task import input_t, output_t

BLOCK = SCALE_GROUP_SIZE = 32  # the second name is the server's
MAX_ELEMENTS = 2**28  # of one matrix: 18 times the largest in the task
RTOL = ATOL = 1e-2
E2M1_VALUES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
NAN_SCALE = 0xFF


def generate_input(m: int, n: int, k: int, seed: int) -> input_t:
    """Return A and B in bfloat16, B quantised, the same shuffled, and B's shuffled scales."""
    if m < 1 or n < 16 or n % 16 or k < 64 or k % 64:
        raise ValueError("m must be positive, n a multiple of 16 and k a multiple of 64")
    if max(m * k, n * k, m * n) > MAX_ELEMENTS:
        raise ValueError(f"A, B and C may each have at most {MAX_ELEMENTS:,} elements")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    generator = torch.Generator(device=device).manual_seed(seed)
    a, b = _draw(m, k, generator), _draw(n, k, generator)
    packed, scales = quantize(b)
    shuffled = shuffle_weight(packed).view(torch.float4_e2m1fn_x2)
    vars(shuffled).update(is_shuffled=True)  # as aiter marks it
    return (
        a,
        b,
        packed.view(torch.float4_e2m1fn_x2),
        shuffled,
        shuffle_scales(scales).view(torch.float8_e8m0fnu),
    )


def ref_kernel(data: input_t) -> output_t:
    a, _, _, b_shuffle, b_scale_sh = data
    b_packed = unshuffle_weight(b_shuffle.view(torch.uint8))
    b_scales = unshuffle_scales(b_scale_sh.view(torch.uint8), len(b_packed), a.shape[1] // BLOCK)
    return multiply(dequantize(*quantize(a)), b_packed, b_scales).to(torch.bfloat16)


def check_implementation(data: input_t, output: output_t) -> tuple[bool, str]:
    """Judge `output` as the server does, down to the bound being evaluated in bfloat16."""
    expected = ref_kernel(data)
    if output.shape != expected.shape:
        return False, "SIZE MISMATCH"
    error = (output.float() - expected.float()).abs()
    within = error <= ATOL + RTOL * expected.abs()
    same = (output == expected) | (output.isnan() & expected.isnan())
    wrong = torch.nonzero(~torch.where(expected.isfinite(), within, same))
    if len(wrong) == 0:
        return True, f"Maximum error: {error.max()}"
    lines = [f"Number of mismatched elements: {len(wrong)}"]
    lines += [
        f"ERROR at ({i}, {j}): {output[i, j]} {expected[i, j]}" for i, j in wrong[:5].tolist()
    ]
    if len(wrong) > 5:
        lines.append(f"... and {len(wrong) - 5} more mismatched elements.")
    return False, "\n".join(lines)


def quantize(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Quantise bfloat16 rows to (packed codes, scales), as aiter's Triton quantiser does."""
    if x.dtype != torch.bfloat16:
        raise TypeError(f"quantize takes bfloat16, not {x.dtype}")
    parts = [_quantize_rows(rows) for rows in torch.split(x.contiguous(), _chunk_rows(x))]
    packed, scales = zip(*parts, strict=True)
    return torch.cat(packed), torch.cat(scales)


def dequantize(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Return the float32 values of packed codes under their scales."""
    pairs = _lookup(_value_pairs(packed.device), packed).view(torch.float32)
    blocks = pairs.view(*scales.shape, BLOCK)
    return blocks.mul_(_lookup(_scale_values(packed.device), scales)[..., None]).flatten(-2)


def multiply(a: torch.Tensor, b_packed: torch.Tensor, b_scales: torch.Tensor) -> torch.Tensor:
    """Return float32 `a` times quantised B transposed, never holding all of B as floats."""
    step = _chunk_rows(a)
    chunks = zip(torch.split(b_packed, step), torch.split(b_scales, step), strict=True)
    return torch.cat([a @ dequantize(*chunk).T for chunk in chunks], dim=1)


def shuffle_weight(packed: torch.Tensor) -> torch.Tensor:
    """Reorder into 256-byte tiles that hold one block from each of 16 rows, K first."""
    rows, width = packed.shape
    return packed.reshape(rows // 16, 16, width // 16, 16).transpose(1, 2).reshape(rows, width)


def unshuffle_weight(shuffled: torch.Tensor) -> torch.Tensor:
    rows, width = shuffled.shape
    return shuffled.reshape(rows // 16, width // 16, 16, 16).transpose(1, 2).reshape(rows, width)


def shuffle_scales(scales: torch.Tensor) -> torch.Tensor:
    """Pad to multiples of 256 rows and 8 columns, and reorder into tiles of 32 by 8 scales.

    The server leaves the padding uninitialised. NaN here exposes any kernel that uses it.
    """
    rows, columns = scales.shape
    padded = scales.new_full((rows + -rows % 256, columns + -columns % 8), NAN_SCALE)
    padded[:rows, :columns] = scales
    tiles = padded.view(-1, 2, 16, padded.shape[1] // 8, 2, 4)
    return tiles.permute(0, 3, 5, 2, 4, 1).reshape(padded.shape)


def unshuffle_scales(shuffled: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    padded_columns = columns + -columns % 8
    tiles = shuffled.reshape(-1, padded_columns // 8, 4, 16, 2, 2)
    return tiles.permute(0, 5, 3, 1, 4, 2).reshape(-1, padded_columns)[:rows, :columns]


def run_torch_fp4_mm(
    x: torch.Tensor,
    w: torch.Tensor,
    x_scales: torch.Tensor,
    w_scales: torch.Tensor,
    dtype: torch.dtype = torch.bfloat16,
) -> torch.Tensor:
    """The product of packed operands with unshuffled scales, for submissions that import it."""
    x, w, x_scales, w_scales = (each.view(torch.uint8) for each in (x, w, x_scales, w_scales))
    return multiply(dequantize(x, x_scales[: len(x)]), w, w_scales[: len(w)]).to(dtype)


def _quant_mxfp4(x: torch.Tensor, shuffle: bool = True) -> tuple[torch.Tensor, torch.Tensor]:
    """`quantize` as the server's module offers it to submissions, in the task's dtypes."""
    packed, scales = quantize(x)
    scales = shuffle_scales(scales) if shuffle else scales.T.contiguous().T  # as aiter's lie
    return packed.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)


def _draw(rows: int, columns: int, generator: torch.Generator) -> torch.Tensor:
    """Draw standard normals. On a GPU these are the very values that the server draws."""
    x = torch.empty((rows, columns), dtype=torch.bfloat16, device=generator.device)
    if x.device.type != "cpu":
        return x.normal_(generator=generator)
    # The CPU draws float32 several times faster than bfloat16.
    for chunk in torch.split(x, _chunk_rows(x)):
        chunk.copy_(torch.randn(chunk.shape, generator=generator, device=x.device))
    return x


def _chunk_rows(x: torch.Tensor) -> int:
    """How many rows of x's width to work on at once, so that a CPU's temporaries stay cached."""
    elements = 1 << (19 if x.device.type == "cpu" else 26)
    return max(elements // x.shape[1], 1)


def _quantize_rows(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    blocks = x.view(len(x), -1, BLOCK)
    largest = (blocks.view(torch.int16) & 0x7FFF).amax(-1).int()
    # Adding 0x20 carries into the exponent when the significand is at least 1.75.
    exponent = (largest + 0x20) >> 7
    scales = torch.where(exponent < 0xFF, (exponent - 2).clamp_(min=0), 254)
    scaled = blocks * _lookup(_scale_values(x.device), 254 - scales).to(x.dtype)[..., None]
    codes = _lookup(_codes(x.device), scaled.view(torch.uint16)).view(x.shape)
    pairs = codes.view(torch.int16)
    return (pairs | pairs >> 4).to(torch.uint8), scales.to(torch.uint8)


def _lookup(table: torch.Tensor, indices: torch.Tensor) -> torch.Tensor:
    return table.index_select(0, indices.flatten().int()).view(indices.shape)


@functools.cache
def _codes(device: torch.device) -> torch.Tensor:
    """The E2M1 code of every bfloat16 bit pattern: the nearest, ties to even, sign always kept."""
    bits = torch.arange(1 << 16, dtype=torch.int32, device=device)
    magnitude = ((bits & 0x7FFF) << 16).view(torch.float32)
    codes = (bits >> 15) * 8
    for code in range(1, 8):
        tie = (E2M1_VALUES[code - 1] + E2M1_VALUES[code]) / 2
        codes += magnitude > tie if code % 2 else magnitude >= tie
    return codes.to(torch.uint8)


@functools.cache
def _value_pairs(device: torch.device) -> torch.Tensor:
    """The two float32 values of every packed byte, as one int64 so that one lookup gets both."""
    values = (*E2M1_VALUES, *(-value for value in E2M1_VALUES))
    pairs = [(low, high) for high in values for low in values]
    return torch.tensor(pairs, dtype=torch.float32, device=device).view(torch.int64).flatten()


@functools.cache
def _scale_values(device: torch.device) -> torch.Tensor:
    values = [2.0 ** (scale - 127) for scale in range(NAN_SCALE)]
    return torch.tensor([*values, torch.nan], dtype=torch.float32, device=device)
