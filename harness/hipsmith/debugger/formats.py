"""Registers and memory as numbers."""

import math

import numpy as np
from numpy.typing import NDArray

from hipsmith.debugger.snapshot import Format, Matrix, Number

Words = NDArray[np.uint32]  # a row for each lane
Numbers = NDArray[np.float64]

_PLAIN = {"i32": "i4", "u32": "u4", "u8": "u1", "i8": "i1", "f64": "f8", "f32": "f4", "f16": "f2"}
# Exponent bits, significand bits and bias.
_NARROW = {
    "fp4": (2, 1, 1),
    "fp6": (2, 3, 1),
    "bf6": (3, 2, 3),
    "fp8": (4, 3, 7),
    "bf8": (5, 2, 15),
}
_FNUZ = {"fp8": (4, 3, 8), "bf8": (5, 2, 16)}
E8M0_BIAS = 127


def decode(words: Words, kind: str, *, fnuz: bool = False) -> Numbers:
    """Each row's values, low bits first. E8M0 gives the exponent of two."""
    words = np.ascontiguousarray(words)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        if kind in _PLAIN:
            return words.view(_PLAIN[kind]).astype(np.float64)
        if kind == "bf16":
            return decode(words.view("u2").astype(np.uint32) << np.uint32(16), "f32")
    if kind == "e8m0":
        codes = words.view("u1").astype(np.float64)
        return np.where(codes == 0xFF, np.nan, codes - E8M0_BIAS)
    width = 1 + sum(_NARROW[kind][:2])
    bits = np.unpackbits(words.view("u1"), axis=1, bitorder="little")
    whole = bits[:, : bits.shape[1] // width * width].reshape(len(words), -1, width)
    values: Numbers = _values_of(kind, fnuz)[whole @ (1 << np.arange(width))]
    return values


def shown(words: Words, kind: Format, *, fnuz: bool = False) -> Matrix:
    if kind == "hex" or (kind == "f64" and words.shape[1] % 2):
        return [[f"{word:08x}" for word in row] for row in words.tolist()]
    return listed(decode(words, kind, fnuz=fnuz), integers=kind[0] in "iue")


def listed(numbers: Numbers, *, integers: bool = False) -> Matrix:
    def plain(value: float) -> Number:
        return str(value) if not math.isfinite(value) else int(value) if integers else value

    return [list(map(plain, row)) for row in numbers.tolist()]


def _values_of(kind: str, fnuz: bool) -> Numbers:
    fnuz = fnuz and kind in _FNUZ
    exponent_bits, significand_bits, bias = (_FNUZ if fnuz else _NARROW)[kind]
    exponent, significand = np.divmod(
        np.arange(1 << exponent_bits + significand_bits), 1 << significand_bits
    )
    fraction = (exponent > 0) + significand / (1 << significand_bits)
    sizes = fraction * 2.0 ** (np.maximum(exponent, 1) - bias)
    if kind == "fp8" and not fnuz:
        sizes[-1] = np.nan
    if kind == "bf8" and not fnuz:
        sizes[-4:] = np.inf, np.nan, np.nan, np.nan
    values = np.concatenate([sizes, -sizes])
    if fnuz:
        values[0x80] = np.nan
    return values
