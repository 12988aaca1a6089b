"""Scalar arithmetic and its condition code, against Python's integers."""

import operator

import numpy as np
import pytest
from emulator.formats import awkward, width
from emulator.snippets import SOME, Snippets, State

CASES = {}


def case(name, types, function, constant=""):
    """`function(d, *sources, scc)` gives the result and SCC. The type `-` means no result."""
    kinds = types.split()
    registers = [
        f"s[{2 * slot}:{2 * slot + 1}]" if kind.endswith("64") else f"s{2 * slot}"
        for slot, kind in enumerate(kinds)
        if kind != "-"
    ]
    CASES[f"{name} {', '.join(filter(None, [*registers, constant]))}"] = kinds, function


def nonzero(value, bits):
    return value, value % 2**bits != 0


def carried(value):
    return value, not 0 <= value < 2**32


def overflowed(value):
    return value, not -(2**31) <= value < 2**31


def wrapped(value):
    return (value + 2**31) % 2**32 - 2**31


def field(value, control, bits, signed):
    size = control >> 16 & 127
    value = (value >> control % bits) % 2**size
    return nonzero(value - (signed and size > 0) * (value >> max(size - 1, 0) << size), bits)


def first(bit, digits):
    return digits.find(str(bit))


def by_quad(value, none, some):
    return "".join(none if digit == "0" else some for digit in f"{value:x}")


LOGIC = {
    "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "andn2": lambda a, b: a & ~b, "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b), "nor": lambda a, b: ~(a | b), "xnor": lambda a, b: ~(a ^ b),
}  # fmt: skip


def add_width(n):
    u, i = f"u{n}", f"i{n}"
    for name, f in LOGIC.items():
        case(f"s_{name}_b{n}", f"{u} {u} {u}", lambda d, a, b, c, f=f: nonzero(f(a, b), n))
    case(f"s_not_b{n}", f"{u} {u}", lambda d, a, c: nonzero(~a, n))
    case(f"s_wqm_b{n}", f"{u} {u}", lambda d, a, c: nonzero(int(by_quad(a, "0", "f"), 16), n))
    case(f"s_quadmask_b{n}", f"{u} {u}", lambda d, a, c: nonzero(int(by_quad(a, "0", "1"), 2), n))
    case(f"s_cmov_b{n}", f"{u} {u}", lambda d, a, c: (a if c else d, c))
    case(f"s_cselect_b{n}", f"{u} {u} {u}", lambda d, a, b, c: (a if c else b, c))
    case(f"s_brev_b{n}", f"{u} {u}", lambda d, a, c: (int(f"{a:0{n}b}"[::-1], 2), c))
    case(f"s_lshl_b{n}", f"{u} {u} u32", lambda d, a, b, c: nonzero(a << b % n, n))
    case(f"s_lshr_b{n}", f"{u} {u} u32", lambda d, a, b, c: nonzero(a >> b % n, n))
    case(f"s_ashr_{i}", f"{i} {i} u32", lambda d, a, b, c: nonzero(a >> b % n, n))
    case(f"s_bfm_b{n}", f"{u} u32 u32", lambda d, a, b, c: ((2 ** (a % n) - 1) << b % n, c))
    case(f"s_bfe_{u}", f"{u} {u} u32", lambda d, a, b, c: field(a, b, n, False))
    case(f"s_bfe_{i}", f"{i} {i} u32", lambda d, a, b, c: field(a, b, n, True))
    case(f"s_flbit_i32_b{n}", f"i32 {u}", lambda d, a, c: (first(1, f"{a:0{n}b}"), c))
    case(
        "s_flbit_i32" + "_i64" * (n == 64),
        f"i32 {u}",
        lambda d, a, c: (first(1 - (a >> n - 1), f"{a:0{n}b}"), c),
    )
    for x in (0, 1):
        case(
            f"s_bcnt{x}_i32_b{n}",
            f"u32 {u}",
            lambda d, a, c, x=x: nonzero(f"{a:0{n}b}".count(str(x)), 32),
        )
        case(
            f"s_ff{x}_i32_b{n}", f"i32 {u}", lambda d, a, c, x=x: (first(x, f"{a:0{n}b}"[::-1]), c)
        )
        case(
            f"s_bitset{x}_b{n}",
            f"{u} u32",
            lambda d, a, c, x=x: (d & ~(1 << a % n) | x << a % n, c),
        )
        case(f"s_bitcmp{x}_b{n}", f"- {u} u32", lambda d, a, b, c, x=x: (d, a >> b % n & 1 == x))


def add_ordering(t, constant):
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        f, name = getattr(operator, name), name.replace("ne", "lg")
        case(f"s_cmp_{name}_{t}", f"- {t} {t}", lambda d, a, b, c, f=f: (d, f(a, b)))
        case(f"s_cmpk_{name}_{t}", f"- {t}", lambda d, a, c, f=f: (d, f(a, constant)), "0xfffe")
    case(f"s_min_{t}", f"{t} {t} {t}", lambda d, a, b, c: (min(a, b), a < b))
    case(f"s_max_{t}", f"{t} {t} {t}", lambda d, a, b, c: (max(a, b), a >= b))
    case(f"s_mul_hi_{t}", f"{t} {t} {t}", lambda d, a, b, c: (a * b >> 32, c))


add_width(32)
add_width(64)
add_ordering("u32", 0xFFFE)
add_ordering("i32", -2)
UNSIGNED, SIGNED = "u32 u32 u32", "i32 i32 i32"
case("s_add_u32", UNSIGNED, lambda d, a, b, c: carried(a + b))
case("s_sub_u32", UNSIGNED, lambda d, a, b, c: carried(a - b))
case("s_addc_u32", UNSIGNED, lambda d, a, b, c: carried(a + b + c))
case("s_subb_u32", UNSIGNED, lambda d, a, b, c: carried(a - b - c))
case("s_add_i32", SIGNED, lambda d, a, b, c: overflowed(a + b))
case("s_sub_i32", SIGNED, lambda d, a, b, c: overflowed(a - b))
for _shift in range(1, 5):
    case(f"s_lshl{_shift}_add_u32", UNSIGNED, lambda d, a, b, c, n=_shift: carried((a << n) + b))
case("s_abs_i32", "i32 i32", lambda d, a, c: nonzero(abs(a), 32))
case("s_absdiff_i32", SIGNED, lambda d, a, b, c: nonzero(abs(wrapped(a - b)), 32))
case("s_cmovk_i32", "i32", lambda d, c: (-2 if c else d, c), "0xfffe")
case("s_addk_i32", "i32", lambda d, c: overflowed(d - 2), "0xfffe")
case("s_mulk_i32", "i32", lambda d, c: (d * -2, c), "0xfffe")
case("s_pack_ll_b32_b16", UNSIGNED, lambda d, a, b, c: (a % 2**16 + (b << 16), c))
case("s_pack_lh_b32_b16", UNSIGNED, lambda d, a, b, c: (a % 2**16 + (b >> 16 << 16), c))
case("s_pack_hh_b32_b16", UNSIGNED, lambda d, a, b, c: ((a >> 16) + (b >> 16 << 16), c))
case("s_bitreplicate_b64_b32", "u64 u32", lambda d, a, c: (3 * int(f"{a:b}", 4), c))
case("s_mov_b64", "u64", lambda d, c: (0xFFFFFF00, c), "0xffffff00")


def for_each_lane(text):
    """Runs `text` 64 times, on s0 to s5 and SCC as each lane of v0 to v6 has them."""
    reads = ";".join(f"v_readlane_b32 s{index}, v{index}, m0" for index in range(7))
    writes = ";".join(f"v_writelane_b32 v{index}, s{index}, m0" for index in (0, 1, 6))
    return (
        f"s_mov_b32 m0, 63; 1:; {reads}; s_bitcmp1_b32 s6, 0; {text}; s_cselect_b32 s6, 1, 0;"
        f"{writes}; s_sub_u32 m0, m0, 1; s_cbranch_scc0 1b"
    )


ON_EXEC = {f"{name}_saveexec": function for name, function in LOGIC.items()} | {
    "andn1_saveexec": lambda a, b: ~a & b,
    "orn1_saveexec": lambda a, b: ~a | b,
    "andn1_wrexec": lambda a, b: ~a & b,
    "andn2_wrexec": LOGIC["andn2"],
}


def saving_exec(name):
    return f"s_{name}_b64 s[0:1], s[2:3]; s_mov_b64 s[2:3], exec"


SNIPPETS = Snippets([*map(for_each_lane, CASES), *map(saving_exec, ON_EXEC)])


@pytest.mark.parametrize("text", CASES)
def test_result_and_condition_code(text):
    kinds, function = CASES[text]
    kinds = [kind.replace("-", "u32") for kind in kinds]
    before, chance = State.random(), np.random.default_rng(1)
    operands = []
    for slot, kind in enumerate(kinds):
        codes = awkward(kind, chance, 64)
        codes[:8] = 2 ** width(kind) - 2, 2 ** width(kind) - 1, 0, 1, 0, 1, 0xFFFE, 0x4_0003
        before.put(2 * slot, codes)
        operands.append(before.get(2 * slot, f"{kind[0]}{width(kind) // 8}", 2)[:, 0].tolist())
    lanes = zip(*operands, (before.v[6] & 1).tolist(), strict=True)
    expected = [
        (value % 2 ** width(kinds[0]), scc) for value, scc in (function(*each) for each in lanes)
    ]

    after = SNIPPETS.run(for_each_lane(text), before)
    assert (
        list(zip(after.get(0, np.uint64, 2)[:, 0].tolist(), after.v[6].tolist(), strict=True))
        == expected
    )


@pytest.mark.parametrize("name", ON_EXEC)
def test_saveexec_returns_the_old_mask_and_wrexec_the_new(name):
    before = State.random()
    old, new = SNIPPETS.run(saving_exec(name), before, SOME).s.view(np.uint64)[:2].tolist()
    assert new == ON_EXEC[name](int(before.s.view(np.uint64)[1]), SOME) % 2**64
    assert old == (SOME if "save" in name else new)
