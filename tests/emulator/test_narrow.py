"""Conversions to and from FP8, FP6 and FP4, through the compiler's builtins, against tables."""

import numpy as np
import pytest
from device import Device
from emulator.formats import NARROW, assert_same, decode, encode, pack, table, unpack, width

WIDE = {"f32": "float", "f16": "_Float16", "bf16": "__bf16"}
ROW = 32  # words that each lane reads, and writes
NARROWING, WIDENING, STOCHASTIC = {}, {}, {}


def add(cases, name, arguments, narrow, wide, count, *, parts=1, scaled=True):
    """A kernel for each part of a register that the builtin can write, or read."""
    for part in range(parts):
        call = f"__builtin_amdgcn_cvt_{name}({arguments.replace('part', str(part))})"
        cases[f"{name}_{part}"] = call, narrow, wide, count, part, scaled


def add_byte_picking(name, narrow, wide, count):
    """In assembly, as clang before 22 mixes up bytes 1 and 2 in the builtins."""
    result = "long" if count * width(wide) == 64 else "int"
    for part in range(4):
        text = f"v_cvt_{name} %0, %1, %2 op_sel:[{part % 2},{part // 2},0]"
        call = f'({{ {result} r = 0; asm("{text}" : "+v"(r) : "v"(*x), "v"(scale)); r; }})'
        WIDENING[f"{name}_{part}"] = call, narrow, wide, count, part, True


for _wide, _type in WIDE.items():
    _two = "as<float>(x), as<float>(x + 1)" if _wide == "f32" else f"as<Vector<{_type}, 2>>(x)"
    for _narrow, _parts, _old in (("fp8", 2, "Shorts"), ("bf8", 2, "Shorts"), ("fp4", 4, "int")):
        _name = f"scalef32_pk_{_narrow}_{_wide}"
        add(
            NARROWING, _name, f"as<{_old}>(y), {_two}, scale, part", _narrow, _wide, 2, parts=_parts
        )
        if _narrow == "fp4":
            add_byte_picking(f"scalef32_pk_{_wide}_fp4", _narrow, _wide, 2)
        else:
            add(
                WIDENING,
                f"scalef32_pk_{_wide}_{_narrow}",
                "*x, scale, part",
                _narrow,
                _wide,
                2,
                parts=2,
            )
    for _narrow in ("fp6", "bf6"):
        _six = "as<Vector<unsigned, 6>>(x), scale"
        add(WIDENING, f"scalef32_pk32_{_wide}_{_narrow}", _six, _narrow, _wide, 32)
        if _wide == "f32":
            _all = "as<Vector<float, 32>>(x).even, as<Vector<float, 32>>(x).odd, scale"
            add(NARROWING, f"scalef32_2xpk16_{_narrow}_f32", _all, _narrow, _wide, 32)
        else:
            _all = f"as<Vector<{_type}, 32>>(x), scale"
            add(NARROWING, f"scalef32_pk32_{_narrow}_{_wide}", _all, _narrow, _wide, 32)
for _narrow in ("fp8", "bf8"):
    _two = "as<float>(x), as<float>(x + 1), *y, part"
    add(NARROWING, f"pk_{_narrow}_f32", _two, _narrow, "f32", 2, parts=2, scaled=False)
    add(WIDENING, f"pk_f32_{_narrow}", "*x, part", _narrow, "f32", 2, parts=2, scaled=False)
    add(WIDENING, f"f32_{_narrow}", "*x, part", _narrow, "f32", 1, parts=4, scaled=False)
    add_byte_picking(f"scalef32_f32_{_narrow}", _narrow, "f32", 1)
    add_byte_picking(f"scalef32_f16_{_narrow}", _narrow, "f16", 1)

SEED = "0x9E3779B9u * (threadIdx.x + 1)"
for _wide, _type in WIDE.items():
    for _narrow in ("fp8", "bf8"):
        _one = f"*y, as<{_type}>(x), {SEED}, scale, 3"
        add(STOCHASTIC, f"scalef32_sr_{_narrow}_{_wide}", _one, _narrow, _wide, 1)
    # In assembly, as ROCm 7.1's builtin drops the register's other bytes.
    _text = f'"v_cvt_scalef32_sr_pk_fp4_{_wide} %0, %1, %2, %3 op_sel:[0,0,1,1]"'
    _sources = f'"v"(as<Vector<{_type}, 2>>(x)), "v"({SEED}), "v"(scale)'
    _call = f'({{ int r = *y; asm({_text} : "+v"(r) : {_sources}); r; }})'
    STOCHASTIC[f"scalef32_sr_pk_fp4_{_wide}"] = _call, "fp4", _wide, 2, 0, True
    for _narrow in ("fp6", "bf6"):
        _all = f"as<Vector<{_type}, 32>>(x), {SEED}, scale"
        add(STOCHASTIC, f"scalef32_sr_pk32_{_narrow}_{_wide}", _all, _narrow, _wide, 32)
for _narrow in ("fp8", "bf8"):
    _one = f"as<float>(x), {SEED}, *y, 3"
    add(STOCHASTIC, f"sr_{_narrow}_f32", _one, _narrow, "f32", 1, scaled=False)
for _narrow in ("f16", "bf16"):
    _one = f"as<Vector<{WIDE[_narrow]}, 2>>(y), as<float>(x), {SEED}, true"
    add(STOCHASTIC, f"sr_{_narrow}_f32", _one, _narrow, "f32", 1, scaled=False)

PRELUDE = f"""
template <class T, int kCount> using Vector = T __attribute__((ext_vector_type(kCount)));
using Shorts = Vector<short, 2>;
template <class T> __device__ T as(const unsigned* words) {{ return *(const T*)words; }}
#define KERNEL(name, ...) \\
  extern "C" __global__ void name(const unsigned* x, unsigned* y, float* scales, int saturate) {{ \\
    x += {ROW} * threadIdx.x, y += {ROW} * threadIdx.x; \\
    const float scale = scales[threadIdx.x]; \\
    if (saturate) asm volatile("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1" : : : "memory"); \\
    const auto result = __VA_ARGS__; \\
    __builtin_memcpy(y, &result, sizeof result); \\
  }}
"""


@pytest.fixture(scope="module")
def convert():
    kernels = (
        f"KERNEL({name}, {case[0]})" for name, case in (NARROWING | WIDENING | STOCHASTIC).items()
    )
    device = Device(PRELUDE + "\n".join(kernels))

    def run(name, words, old, exponents, saturate=False):
        """The scales carry noise in their signs and mantissas, which must not count."""
        noise = np.random.default_rng(0).integers(0, 2**32, 64, np.uint32) & 0x807FFFFF
        scales = (exponents[:, 0] + 127).astype(np.uint32) << 23 | noise
        result = old.copy()
        device.run(
            name, np.pad(words, ((0, 0), (0, ROW - words.shape[1]))), result, scales, int(saturate)
        )
        return result

    return run


def _exponents(chance, wide, scaled):
    """From end to end of the scale's range, where the wide type allows."""
    choices = [-3, -1, 0, 2] if wide == "f16" else [-127, -100, -1, 0, 3, 100, 127]
    return chance.choice(choices, (64, 1)) * scaled


@pytest.mark.parametrize("name", NARROWING)
def test_narrowing_divides_and_rounds_to_the_even_code(convert, name):
    _, narrow, wide, count, part, scaled = NARROWING[name]
    chance = np.random.default_rng(part)
    numbers = np.unique(table(narrow)[np.isfinite(table(narrow))])
    beyond = NARROW[narrow][2] * np.array([1.03, 15 / 14, 29 / 28, 1.2, -9, np.inf, -np.inf])
    points = np.concatenate([numbers, (numbers[1:] + numbers[:-1]) / 2, *[beyond] * 4, [-0.0]])
    if width(narrow) == 8:
        points = np.append(points, [np.nan] * 4)
    for saturate in (False, True) * 3:
        exponents = _exponents(chance, wide, scaled)
        values = chance.choice(points, (64, count)) * chance.choice([1, 1, 0.99, 1.01], (64, count))
        inputs = encode(wide, np.ldexp(values, exponents))
        old = chance.integers(0, 2**32, (64, ROW), np.uint32)
        result = convert(name, pack(inputs, width(wide)), old, exponents, saturate)

        fields = max(count, 32 // width(narrow))
        expected = unpack(old, width(narrow), fields)
        quotients = np.ldexp(decode(wide, inputs), -exponents)
        expected[:, part * count : (part + 1) * count] = encode(narrow, quotients, saturate)
        assert_same(narrow, unpack(result, width(narrow), fields), expected)


@pytest.mark.parametrize("name", WIDENING)
def test_widening_multiplies(convert, name):
    _, narrow, wide, count, part, scaled = WIDENING[name]
    chance = np.random.default_rng(part)
    for _ in range(6):
        exponents = _exponents(chance, wide, scaled)
        words = chance.integers(0, 2**32, (64, ROW), np.uint32)
        codes = unpack(words, width(narrow), 32)[:, part * count : (part + 1) * count]
        expected = encode(wide, np.ldexp(decode(narrow, codes), exponents))
        assert_same(
            wide, unpack(convert(name, words, words, exponents), width(wide), count), expected
        )


@pytest.mark.parametrize("name", STOCHASTIC)
def test_stochastic_rounding_goes_up_if_the_random_fraction_carries(convert, name):
    """Each result goes to the top of its register, and each further element has the next seed."""
    _, narrow, wide, count, _, scaled = STOCHASTIC[name]
    chance, bits = np.random.default_rng(0), width(narrow)
    sizes = decode(narrow, np.arange(2 ** (bits - 1), dtype=np.uint64))
    sizes = sizes[np.isfinite(sizes)]
    below = chance.integers(0, len(sizes) - 1, (64, count))
    below[:8] = 0  # among the denormals
    exponents = chance.integers(-2, 1, (64, 1)) * scaled
    eighths, signs = chance.integers(0, 8, (64, count)), chance.integers(0, 2, (64, count))
    values = (sizes[below] + np.diff(sizes)[below] * eighths / 8) * (1 - 2 * signs)
    seeds = [np.arange(1, 65) * 0x9E3779B9 % 2**32]
    while len(seeds) < count:
        seeds.append((seeds[-1] << 1 ^ (seeds[-1] >> 31) * 197) % 2**32)

    old = chance.integers(0, 2**32, (64, ROW), np.uint32)
    inputs = pack(encode(wide, np.ldexp(values, exponents)), width(wide))
    fields = max(count, 32 // bits)
    expected = unpack(old, bits, fields)
    carries = eighths + (np.transpose(seeds) >> 29) >= 8
    expected[:, -count:] = below + carries + (signs << bits - 1)
    assert_same(narrow, unpack(convert(name, inputs, old, exponents), bits, fields), expected)


def test_fp4_ties_are_those_that_hardware_gives(convert):
    values = np.resize([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -0.1], (64, 2)).astype(np.float32)
    old = np.zeros((64, ROW), np.uint32)
    result = convert("scalef32_pk_fp4_f32_0", values.view(np.uint32), old, np.zeros((64, 1), int))
    assert result[:4, 0].tolist() == [0x20, 0x42, 0x64, 0x86]
