"""Vector instructions and their meanings in Python: what random functions seldom or never reach."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from emulator.formats import DTYPES, decode, encode, width


class Case(NamedTuple):
    """`types` are the result's, then the sources'. `function` works on one lane's numbers."""

    text: str
    types: list[str]
    function: object
    rest: str  # what becomes of the bits above a 16-bit result: "zero" or "kept"


CASES = []


def case(name, types, function, modifiers="", rest="zero"):
    """A type like `2*f16` has several elements, and a leading `+` makes the result a source too."""
    kinds = types.split()
    registers = (
        f"v[{2 * slot}:{2 * slot + 1}]"
        if element_count(kind) * width(element_type(kind)) > 32
        else f"v{2 * slot}"
        for slot, kind in enumerate(kinds)
    )
    text = f"{name} {', '.join(registers)} {modifiers}".strip()
    CASES.append(Case(text, kinds, function, rest))


def element_type(kind):
    return kind.lstrip("+").rpartition("*")[2]


def element_count(kind):
    return int(kind.lstrip("+").rpartition("*")[0] or 1)


def clip(kind, value):
    low = -(2 ** (width(kind) - 1)) if kind[0] == "i" else 0
    return min(max(value, low), low + 2 ** width(kind) - 1)


def truncate(kind, value):
    return 0 if value != value else int(clip(kind, value))


def order(value):
    return value, math.copysign(1, value)


def number(choose):
    return lambda *values: choose((v for v in values if v == v), key=order, default=math.nan)


def strict(choose):
    return lambda *values: math.nan if np.isnan(values).any() else choose(values, key=order)


def median(*values):
    return number(min)(*values) if np.isnan(values).any() else sorted(values, key=order)[1]


def flushed(value):
    return value * 0 if abs(value) < 2.0**-126 * (1 - 2.0**-24) else value


def unit(value):
    return min(value, 1.0) if value > 0 else 0.0


def each(function):
    return lambda *sources: [function(*values) for values in zip(*sources, strict=True)]


def fraction(kind, value):
    return np.minimum(value - np.floor(value), decode(kind, encode(kind, np.ones(1)) - 1)[0])


def toward_zero(value):
    half = np.float16(value)
    return np.nextafter(half, np.float16(0)) if abs(float(half)) > abs(value) else half


def fused(a, b, c):
    if not np.isfinite([a, b, c]).all() or 0 in (a, b):
        return c if np.isfinite([a, b]).all() and np.isinf(c) else a * b + c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return float(exact) if abs(exact) < 2**1024 else math.inf if exact > 0 else -math.inf


def fused_to_odd(a, b, c):
    """Rounded in a way that leaves a second rounding, to f32, correct."""
    total = fused(a, b, c)
    if not np.isfinite(total) or np.float64(total).view(np.uint64) % 2:
        return total
    lost = Fraction(a) * Fraction(b) + Fraction(c) - Fraction(total)
    return np.nextafter(total, math.copysign(math.inf, lost)) if lost else total


def class_of(kind, value):
    """1 for a quiet NaN, then 2 to 9 from -infinity to +infinity."""
    rank = np.searchsorted(
        [0, np.nextafter(float(np.finfo(DTYPES[kind]).tiny), 0), np.finfo("f8").max], abs(value)
    )
    return 1 if value != value else 5 - rank if np.signbit(value) else 6 + rank


def dot(a, b, c):
    return sum(x * y for x, y in zip(a, b, strict=True)) + c


def distance(a, b, c, masked=False):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True) if y or not masked) + c


def permute(high, low, selectors):
    data = low + high
    return [
        (data + [255 * (byte >> 7) for byte in data[1::2]] + [0, 255])[min(s, 13)]
        for s in selectors
    ]


def truth_table(table, *sources):
    entries = (sum((s >> bit & 1) << (2 - i) for i, s in enumerate(sources)) for bit in range(32))
    return sum((table >> entry & 1) << bit for bit, entry in enumerate(entries))


def add_floats(t):
    integer = "i16" if t == "f16" else "i32"
    one, two, three = (" ".join([t] * count) for count in (2, 3, 4))
    for name, function in {
        "floor": np.floor,
        "ceil": np.ceil,
        "trunc": np.trunc,
        "rndne": np.rint,
    }.items():
        case(f"v_{name}_{t}", one, function)
    case(f"v_fract_{t}", one, lambda a: fraction(t, a))
    case(f"v_frexp_mant_{t}", one, lambda a: math.frexp(a)[0])
    case(f"v_frexp_exp_{integer}_{t}", f"{integer} {t}", lambda a: math.frexp(a)[1])
    case(f"v_ldexp_{t}", f"{one} {integer}", np.ldexp)
    case(f"v_add_{t}", two, lambda a, b: unit(a + b), "clamp")
    case(f"v_min_{t}", two, number(min))
    case(f"v_max_{t}", two, number(max))
    for kind in (integer, integer.replace("i", "u")):
        case(f"v_cvt_{kind}_{t}", f"{kind} {t}", lambda a, kind=kind: truncate(kind, a))
        case(f"v_cvt_{t}_{kind}", f"{t} {kind}", float)

    source = "v[2:3]" if t == "f64" else "v2"
    text = f"v_cmp_class_{t} vcc, {source}, v4; v_cndmask_b32 v0, 0, 1, vcc"
    CASES.append(
        Case(text, ["u32", t, "u32"], lambda a, bits: bits >> int(class_of(t, a)) & 1, "zero")
    )

    functions = {"rcp": np.reciprocal, "sqrt": np.sqrt, "rsq": lambda a: 1 / np.sqrt(a)}
    if t != "f64":
        functions |= {"exp": np.exp2, "log": np.log2}
        case(f"v_subrev_{t}", two, lambda a, b: b - a)
        for name, function in {"min3": number(min), "max3": number(max), "med3": median}.items():
            case(f"v_{name}_{t}", three, function, rest="kept")
    for name, f in functions.items():
        case(f"v_{name}_{t}", one, (lambda a, f=f: flushed(f(flushed(a)))) if t == "f32" else f)


def add_integers(t):
    two, three, short = f"{t} {t} {t}", f"{t} {t} {t} {t}", width(t) == 16
    rest = "kept" if t == "i16" else "zero"
    operations = {"add": operator.add, "sub": operator.sub}
    for name, f in (operations | ({"subrev": lambda a, b: b - a} if t[0] == "u" else {})).items():
        case(f"v_{name}_{t}", two, f, rest=rest)
        case(f"v_{name}_{t}", two, lambda a, b, f=f: clip(t, f(a, b)), "clamp", rest=rest)
    for name, f in {"min3": min, "max3": max, "med3": lambda *all: sorted(all)[1]}.items():
        case(f"v_{name}_{t}", three, f, rest="kept")
    if short:
        wide, pairs = t.replace("16", "32"), f"2*{t} " * 3
        case(f"v_mad_{t}", three, lambda a, b, c: a * b + c, rest="kept")
        case(f"v_mad_legacy_{t}", three, lambda a, b, c: a * b + c)
        case(f"v_mad_{wide}_{t}", f"{wide} {t} {t} {wide}", lambda a, b, c: a * b + c)
        case(f"v_cvt_pk_{t}_{wide}", f"2*{t} {wide} {wide}", lambda *all: [clip(t, a) for a in all])
        case(f"v_pk_mad_{t}", f"{pairs} 2*{t}", each(lambda a, b, c: a * b + c))
        for name, f in (operations | {"min": min, "max": max}).items():
            case(f"v_pk_{name}_{t}", pairs, each(f))
        for name, f in operations.items():
            case(f"v_pk_{name}_{t}", pairs, each(lambda a, b, f=f: clip(t, f(a, b))), "clamp")
    else:
        for count, field in ((2, f"{t[0]}16"), (4, f"{t[0]}8"), (8, f"{t[0]}4")):
            types = f"{t} {count}*{field} {count}*{field}"
            case(f"v_dot{count}_{t}_{field}", f"{types} {t}", dot)
            case(
                f"v_dot{count}_{t}_{field}",
                f"{types} {t}",
                lambda *all: clip(t, dot(*all)),
                "clamp",
            )
            if t == "i32":
                case(f"v_dot{count}c_{t}_{field}", f"+{types}", lambda c, a, b: dot(a, b, c))
        narrow = f"{t[0]}8"
        case(
            f"v_ashr_pk_{narrow}_i32",
            f"2*{narrow} i32 i32 u32",
            lambda a, b, n: [clip(narrow, value >> n % 32) for value in (a, b)],
            rest="kept",
        )
        case(f"v_mul_hi_{t}_{t[0]}24", f"{t} {t[0]}24 {t[0]}24", lambda a, b: a * b >> 32)
        case(f"v_mad_{t}_{t[0]}24", f"{t} {t[0]}24 {t[0]}24 {t}", lambda a, b, c: a * b + c)


for _type in ("f16", "f32", "f64"):
    add_floats(_type)
for _type in ("u16", "i16", "u32", "i32"):
    add_integers(_type)

HALVES = "2*f16 2*f16 2*f16"
case("v_minimum3_f32", "f32 f32 f32 f32", strict(min))
case("v_maximum3_f32", "f32 f32 f32 f32", strict(max))
case("v_mul_legacy_f32", "f32 f32 f32", lambda a, b: a * b if a and b else 0.0)
case("v_fma_f16", "f16 f16 f16 f16", lambda a, b, c: a * b + c, rest="kept")
case("v_fma_legacy_f16", "f16 f16 f16 f16", lambda a, b, c: a * b + c)
case("v_pk_min_f16", HALVES, each(number(min)))
case("v_pk_max_f16", HALVES, each(number(max)))
case("v_pk_minimum3_f16", f"{HALVES} 2*f16", each(strict(min)))
case("v_pk_maximum3_f16", f"{HALVES} 2*f16", each(strict(max)))
case("v_pk_fma_f16", f"{HALVES} 2*f16", each(lambda a, b, c: unit(a * b + c)), "clamp")
case("v_pk_lshrrev_b16", "2*u16 2*u16 2*u16", each(lambda n, a: a >> n % 16))
case("v_pk_lshlrev_b16", "2*u16 2*u16 2*u16", each(lambda n, a: a << n % 16))
case("v_pk_ashrrev_i16", "2*i16 2*u16 2*i16", each(lambda n, a: a >> n % 16))
for _type in ("f16", "bf16"):
    case(f"v_dot2_f32_{_type}", f"f32 2*{_type} 2*{_type} f32", dot)
    case(f"v_dot2c_f32_{_type}", f"+f32 2*{_type} 2*{_type}", lambda c, a, b: dot(a, b, c))
    case(f"v_cvt_pk_{_type}_f32", f"2*{_type} f32 f32", lambda a, b: [a, b])
    case(f"v_cvt_f32_{_type}", f"f32 {_type}", float)
case("v_cvt_pkrtz_f16_f32", "2*f16 f32 f32", lambda a, b: [toward_zero(a), toward_zero(b)])
case("v_cvt_flr_i32_f32", "i32 f32", lambda a: truncate("i32", np.floor(a)))
case(
    "v_cvt_rpi_i32_f32", "i32 f32", lambda a: truncate("i32", float(np.floor(np.float32(a + 0.5))))
)
case("v_cvt_off_f32_i4", "f32 i4", lambda a: a / 16)
for _byte in range(4):
    case(f"v_cvt_f32_ubyte{_byte}", "f32 4*u8", operator.itemgetter(_byte))
case("v_sat_pk_u8_i16", "2*u8 2*i16", each(lambda a: clip("u8", a)))
case("v_sad_u8", "u32 4*u8 4*u8 u32", distance)
case("v_sad_hi_u8", "u32 4*u8 4*u8 u32", lambda a, b, c: (distance(a, b, 0) << 16) + c)
case("v_msad_u8", "u32 4*u8 4*u8 u32", lambda a, b, c: distance(a, b, c, masked=True))
case("v_sad_u16", "u32 2*u16 2*u16 u32", distance)
case("v_sad_u32", "u32 u32 u32 u32", lambda a, b, c: abs(a - b) + c)
case("v_perm_b32", "4*u8 4*u8 4*u8 4*u8", permute)
case("v_alignbyte_b32", "4*u8 4*u8 4*u8 u32", lambda a, b, n: (b + a)[n % 4 :][:4])
case("v_bfm_b32", "u32 u32 u32", lambda n, at: (2 ** (n % 32) - 1) << at % 32)
case("v_bfe_u32", "u32 u32 u32 u32", lambda a, at, n: (a >> at % 32) % 2 ** (n % 32))
case("v_ffbh_i32", "i32 i32", lambda a: -1 if a in (0, -1) else 32 - max(a, ~a).bit_length())
case("v_prng_b32", "u32 u32", lambda a: 2 * a ^ (197 if a >= 2**31 else 0))
case("v_bitop3_b32", "u32 u32 u32 u32", lambda *all: truth_table(0xD2, *all), "bitop3:0xd2")
case("v_bitop3_b16", "u16 u16 u16 u16", lambda *all: truth_table(0x4B, *all), "bitop3:0x4b", "kept")

case("v_xad_u32", "u32 u32 u32 u32", lambda a, b, c: (a ^ b) + c)
case("v_xnor_b32", "u32 u32 u32", lambda a, b: ~(a ^ b))
case("v_add_lshl_u32", "u32 u32 u32 u32", lambda a, b, n: a + b << n % 32)
case("v_fmac_f64", "+f64 f64 f64", lambda c, a, b: fused(a, b, c))
case("v_pk_fma_f32", "2*f32 2*f32 2*f32 2*f32", each(fused_to_odd))
case("v_cos_f16", "f16 f16", lambda a: np.round(np.cos(2 * np.pi * (a % 1)), 12) + 0.0)


def add_carries(name, function, carry_in):
    """The sum is in v0, and the carry in v1."""
    text = f"v_cmp_lt_i32 vcc, v6, 0; v_{name}_co_u32 v0, vcc, v2, v4{', vcc' * carry_in};"

    def sum_and_carry(a, b, c):
        total = function(a, b, carry_in and c < 0)
        return [total, not 0 <= total < 2**32]

    types = ["2*u32", "u32", "u32", "i32"]
    CASES.append(Case(f"{text} v_cndmask_b32 v1, 0, 1, vcc", types, sum_and_carry, "zero"))


for _names, _function in {
    ("add", "addc"): lambda a, b, c: a + b + c,
    ("sub", "subb"): lambda a, b, c: a - b - c,
    ("subrev", "subbrev"): lambda a, b, c: b - a - c,
}.items():
    add_carries(_names[0], _function, False)
    add_carries(_names[1], _function, True)

# Modifiers that pick or change part of an operand.
case(
    "v_pk_add_f16",
    HALVES,
    lambda a, b: [a[1] - b[0], -a[0] + b[1]],
    "op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[0,1] neg_hi:[1,0]",
)
case(
    "v_pk_mul_f32",
    "2*f32 2*f32 2*f32",
    lambda a, b: [a[0] * b[1], -a[0] * b[0]],
    "op_sel:[0,1] op_sel_hi:[0,0] neg_hi:[1,0]",
)
case("v_pk_mov_b32", "2*u32 2*u32 2*u32", lambda a, b: [a[1], b[0]], "op_sel:[1,0]")
case(
    "v_dot2_f32_f16",
    "f32 2*f16 2*f16 f32",
    lambda a, b, c: dot([-a[0], a[1]], b, -c),
    "neg_lo:[1,0,1]",
)
case("v_pack_b32_f16", HALVES, lambda a, b: [a[1], b[0]], "op_sel:[1,0,0]")
case(
    "v_mad_u16",
    "+2*u16 2*u16 2*u16 2*u16",
    lambda d, a, b, c: [d[0], a[1] * b[0] + c[1]],
    "op_sel:[1,0,1,1]",
)
case(
    "v_fma_mix_f32",
    "f32 2*f16 2*f16 f32",
    lambda a, b, c: a[1] * b[0] + c,
    "op_sel:[1,0,0] op_sel_hi:[1,1,0]",
)
case(
    "v_fma_mixhi_f16",
    "+2*f16 f32 2*f16 2*f16",
    lambda d, a, b, c: [d[0], np.float32(a * b[0] + c[1])],
    "op_sel:[0,0,1] op_sel_hi:[0,1,1]",
)
case(
    "v_fma_mixlo_f16",
    "f16 f16 f16 f32",
    lambda a, b, c: unit(np.float32(a * b + c)),
    "op_sel_hi:[1,1,0] clamp",
    "kept",
)
for _unused, _function in {
    "PAD": lambda d, total: [0, total, 0, 0],
    "SEXT": lambda d, total: [0, total, *[-(total >> 7 & 1)] * 2],
    "PRESERVE": lambda d, total: [d[0], total, d[2], d[3]],
}.items():
    case(
        "v_add_u32_sdwa",
        "+4*u8 4*u8 2*u16",
        lambda d, a, b, f=_function: f(d, a[2] + b[1]),
        f"dst_sel:BYTE_1 dst_unused:UNUSED_{_unused} src0_sel:BYTE_2 src1_sel:WORD_1",
    )
for _text, _types, _function in [
    (
        "v_sub_u32_sdwa v0, sext(v2), v4 src0_sel:BYTE_3 src1_sel:WORD_0",
        "i32 4*i8 2*u16",
        lambda a, b: a[3] - b[0],
    ),
    ("v_mul_f16_sdwa v0, -|v2|, v4 src0_sel:WORD_1", "f16 2*f16 f16", lambda a, b: -abs(a[1]) * b),
    (
        "v_mul_f64 v[0:1], -|v[2:3]|, 0.15915494309189532",
        "f64 f64",
        lambda a: -abs(a) * 0.15915494309189532,
    ),
    ("v_fma_mix_f32 v0, -|v2|, 0.5, 2.0 op_sel_hi:[1,1,0]", "f32 f16", lambda a: -abs(a) * 0.5 + 2),
    ("v_rcp_f64 v[0:1], 0x40080000", "f64", lambda: 1 / 3),
    ("v_mov_b64 v[0:1], 0xffffff00", "u64", lambda: 0xFFFFFF00),
    ("v_mov_b64 v[0:1], -7", "i64", lambda: -7),
    (
        "v_cmp_lt_i64 vcc, 0xffffff00, v[2:3]; v_cndmask_b32 v0, 0, 1, vcc",
        "u32 i64",
        lambda a: a > -256,
    ),
    (
        "v_cmp_lt_u64 vcc, 0xffffff00, v[2:3]; v_cndmask_b32 v0, 0, 1, vcc",
        "u32 u64",
        lambda a: a > 0xFFFFFF00,
    ),
    ("v_fmamk_f32 v0, v2, 0x41000000, v4", "f32 f32 f32", lambda a, b: a * 8 + b),
    ("v_fmaak_f32 v0, 0.5, v2, 0x40400000", "f32 f32", lambda a: 0.5 * a + 3),
    (
        "v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a0, a1; v_accvgpr_read_b32 v0, a0",
        "u32 u32",
        int,
    ),
    ("v_mov_b32 v9, v2; v_swap_b32 v0, v9", "u32 u32", int),
]:
    CASES.append(Case(_text, _types.split(), _function, "zero"))


def normalized(kind, value):
    return truncate(kind, np.rint(max(value, -1) * clip(kind, 2**16)))


def on_cube(x, y, z):
    """The face, the two coordinates on it, and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return (5, -x, -y, 2 * z) if z < 0 else (4, x, -y, 2 * z)
    if abs(y) >= abs(x):
        return (3, x, -z, 2 * y) if y < 0 else (2, x, z, 2 * y)
    return (1, z, -y, 2 * x) if x < 0 else (0, -z, -y, 2 * x)


def windows(a, b, sums, masked=False):
    return [distance(a[i : i + 4], b, total, masked) for i, total in enumerate(sums)]


for _index, _name in enumerate(("id", "sc", "tc", "ma")):
    case(f"v_cube{_name}_f32", "f32 f32 f32 f32", lambda *all, i=_index: on_cube(*all)[i])
for _kind in ("u16", "i16"):
    case(f"v_cvt_norm_{_kind}_f16", f"{_kind} f16", lambda a, t=_kind: normalized(t, a))
    for _type in ("f16", "f32"):
        _types = f"2*{_kind} {_type} {_type}"
        case(
            f"v_cvt_pknorm_{_kind}_{_type}",
            _types,
            lambda *all, t=_kind: [normalized(t, a) for a in all],
        )
case(
    "v_cvt_pk_u8_f32",
    "4*u8 f32 u32 4*u8",
    lambda a, byte, old: [
        truncate("u8", np.rint(a)) if i == byte % 4 else old[i] for i in range(4)
    ],
)
case("v_lerp_u8", "4*u8 " * 4, each(lambda a, b, c: (a + b + c % 2) // 2))
case("v_qsad_pk_u16_u8", "4*u16 8*u8 4*u8 4*u16", windows)
case("v_mqsad_pk_u16_u8", "4*u16 8*u8 4*u8 4*u16", lambda *all: windows(*all, masked=True))
case("v_pk_fmac_f16", "+2*f16 2*f16 2*f16", each(lambda d, a, b: a * b + d))
_WIDE_SUMS = """v_mov_b64 v[12:13], v[6:7]; v_mov_b64 v[14:15], v[6:7];
    v_mqsad_u32_u8 v[8:11], v[2:3], v4, v[12:15]; v_mov_b64 v[0:1], v[10:11]"""
CASES.append(
    Case(
        _WIDE_SUMS,
        ["2*u32", "8*u8", "4*u8", "2*u32"],
        lambda a, b, c: windows(a, b, c * 2, True)[2:],
        "zero",
    )
)

PREDICATES = {"f": "", "lt": "<", "eq": "=", "le": "<=", "gt": ">", "ge": ">="}
FLOAT_PREDICATES = PREDICATES | {
    "lg": "<>",
    "o": "<=>",
    "u": "?",
    "nge": "<?",
    "nlg": "=?",
    "ngt": "<=?",
}
FLOAT_PREDICATES |= {"nle": ">?", "neq": "<>?", "nlt": ">=?", "tru": "<=>?"}


def add_comparisons(t):
    sources = "v[2:3], v[4:5]" if width(t) == 64 else "v2, v4"
    for name, holds in (
        FLOAT_PREDICATES if t[0] == "f" else PREDICATES | {"ne": "<>", "t": "<=>"}
    ).items():
        # The second bit is set under the EXEC that v_cmpx leaves.
        text = (
            f"v_cmp_{name}_{t} s[0:1], {sources}; v_cndmask_b32 v0, 0, 1, s[0:1];"
            f"v_cmpx_{name}_{t} vcc, {sources}; v_or_b32 v0, 2, v0"
        )

        def function(a, b, holds=holds):
            return 3 * (("<" if a < b else "=" if a == b else ">" if a > b else "?") in holds)

        CASES.append(Case(text, ["u32", t, t], function, "zero"))


for _type in ("u16", "i16", "f16", "u32", "i32", "f32", "u64", "i64", "f64"):
    add_comparisons(_type)
