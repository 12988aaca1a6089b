"""The number formats, from their definitions, and values that try their edges."""

import numpy as np

# Exponent bits, mantissa bits and the largest number.
NARROW = {
    "fp8": (4, 3, 448),
    "bf8": (5, 2, 57344),
    "fp6": (2, 3, 7.5),
    "bf6": (3, 2, 28),
    "fp4": (2, 1, 6),
}
DTYPES = {f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "uif" for size in (2, 4, 8)}
DTYPES |= {"i8": np.dtype("i1"), "u8": np.dtype("u1")}


def width(name):
    return int(name.lstrip("bfpiu"))


def table(name):
    """The value of each code of a narrow format."""
    exponent_bits, mantissa_bits, largest = NARROW[name]
    exponent, mantissa = np.divmod(
        np.arange(2 ** (exponent_bits + mantissa_bits)), 2**mantissa_bits
    )
    bias = 2 ** (exponent_bits - 1) - 1
    sizes = ((exponent > 0) + mantissa / 2**mantissa_bits) * 2.0 ** (np.maximum(exponent, 1) - bias)
    sizes[sizes > largest] = np.nan
    if name == "bf8":
        sizes[0x7C] = np.inf
    return np.concatenate([sizes, -sizes])


def decode(name, codes):
    """As float64."""
    if name in NARROW:
        return table(name)[codes]
    if name == "bf16":
        return decode("f32", codes << 16)
    with np.errstate(invalid="ignore"):
        return codes.astype(f"u{width(name) // 8}").view(DTYPES[name]).astype(np.float64)


def encode(name, values, saturate=False):
    """The nearest code, and of two that are equally near the even one."""
    if name == "bf16":
        mantissa, exponent = np.frexp(values)
        digits = np.minimum(8, exponent + 133)
        return encode("f32", np.ldexp(np.rint(np.ldexp(mantissa, digits)), exponent - digits)) >> 16
    if name not in NARROW:
        with np.errstate(all="ignore"):
            return values.astype(DTYPES[name]).view(f"u{width(name) // 8}").astype(np.uint64)
    sizes = [size for size in table(name)[: 2 ** (width(name) - 1)] if np.isfinite(size)]
    if width(name) == 8 and not saturate:
        sizes.append(2 * sizes[-1] - sizes[-2])  # the next code stands for overflow
    size = np.minimum(np.abs(values), sizes[-1])
    distances = np.abs(size[..., None] - sizes)
    nearest = distances == distances.min(axis=-1, keepdims=True)
    codes = np.argmax(nearest * (2 - np.arange(len(sizes)) % 2), axis=-1)
    codes[np.isnan(values)] = 0x7F
    return (codes + np.signbit(values) * 2 ** (width(name) - 1)).astype(np.uint64)


def pack(codes, bits):
    """Codes by lane and element, to words by lane, from the lowest bit up and with no gaps."""
    stream = (codes.astype(np.uint64)[..., None] >> np.arange(bits, dtype=np.uint64)) & 1
    stream = stream.reshape(64, -1).astype(np.uint8)
    stream = np.pad(stream, ((0, 0), (0, -stream.shape[1] % 32)))
    return np.packbits(stream, axis=1, bitorder="little").view(np.uint32)


def unpack(words, bits, count):
    stream = np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=1, bitorder="little")
    fields = stream[:, : bits * count].reshape(64, count, bits).astype(np.uint64)
    return (fields << np.arange(bits, dtype=np.uint64)).sum(axis=-1)


def awkward(name, chance, shape):
    """Codes of a type of 16 bits or more: noise, small numbers, ties and the ends of the range."""
    bits = width(name)
    noise = chance.integers(0, 2**bits, shape, np.uint64)
    if "f" in name:
        small = encode(name, chance.integers(-40, 41, shape) / chance.choice([1, 4, 32], shape))
        special = encode(name, chance.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1], shape))
        ends = np.where(noise % 3 == 0, noise & (2 ** (bits - 1) + 63), special)  # denormals too
        finite = np.where(np.isnan(decode(name, noise)), small, noise)
        return np.choose(chance.integers(0, 4, shape), [finite, small, small, ends])
    small = chance.integers(-3, 35, shape).astype(np.uint64)
    ends = chance.integers(-2, 2, shape).astype(np.uint64) + 2 ** (bits - 1)
    return np.choose(chance.integers(0, 4, shape), [noise, noise, small, ends]) & (2**bits - 1)


def assert_same(name, got, expected):
    """Equal codes, but that any NaN may stand for another."""
    if "f" in name:
        both_nan = np.isnan(decode(name, got)) & np.isnan(decode(name, expected))
        got = np.where(both_nan, expected, got)
    np.testing.assert_array_equal(got, expected)
