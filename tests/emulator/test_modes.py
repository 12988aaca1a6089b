"""Division, denormals, NaNs and indexed registers, and the refusal of what is not emulated."""

from fractions import Fraction

import numpy as np
import pytest
from device import Device
from emulator.formats import DTYPES, assert_same, awkward, decode, encode, width
from emulator.snippets import LANES, Snippets, State
from hipsmith.errors import CannotJudgeError

FLUSH = "-fgpu-flush-denormals-to-zero"
SOURCE = """
#define KERNEL(name, T, ...) extern "C" __global__ void name(const T* x, const T* y, T* z) { \\
    const int i = blockIdx.x * 64 + threadIdx.x; const T a = x[i], b = y[i]; z[i] = __VA_ARGS__; }
KERNEL(divide_f16, _Float16, a / b)
KERNEL(divide_f32, float, a / b)
KERNEL(divide_f64, double, a / b)
KERNEL(add_f32, float, a + b)
KERNEL(less_f32, float, a < b)
KERNEL(denormal_f32, float, __builtin_amdgcn_classf(a, 0x90))
KERNEL(sine_f32, float, __builtin_amdgcn_sinf(a))
KERNEL(cosine_f32, float, __builtin_amdgcn_cosf(a))

template <class T> using Vector = T __attribute__((ext_vector_type(32)));
// An index that is the same in every lane selects a register.
extern "C" __global__ void vector_index(Vector<int>* rows, int from, int to) {
  Vector<int> row = rows[threadIdx.x];
  asm("" : "+v"(row));
  row[to] = row[from] + 1;
  asm("" : "+v"(row));
  rows[threadIdx.x] = row;
}
extern "C" __global__ void wait_and_place(int* dies) {
  const long start = __builtin_amdgcn_s_memrealtime();
  while (__builtin_amdgcn_s_memrealtime() < start + 9999) {}
  dies[blockIdx.x] = __builtin_amdgcn_s_getreg(3 << 11 | 20);
}
"""


@pytest.fixture(scope="module")
def device():
    return Device(SOURCE)


@pytest.fixture(scope="module")
def flushing():
    return Device(SOURCE, [FLUSH])


def apply(device, name, kind, first, second):
    """Codes in, codes out."""
    x, y, z = (each.astype(f"u{width(kind) // 8}") for each in (first, second, first))
    device.run(f"{name}_{kind}", x, y, z, grid=len(x) // 64)
    return z.astype(np.uint64)


def flush(values):
    return np.where(abs(values) < 2.0**-126, values * 0, values)


def hard_divisions(kind):
    """Noise, and quotients that are denormal: many are ties, or as near to one as can be."""
    chance, count, limits = np.random.default_rng(0), 1 << 15, np.finfo(DTYPES[kind])
    first, second = awkward(kind, chance, (2, count))
    divisors = decode(kind, encode(kind, chance.uniform(1, 2, count) * 2.0 ** (limits.nmant + 2)))
    halves = chance.integers(0, 2 ** chance.integers(1, limits.nmant + 1, count)) + 0.5
    near_ties = encode(kind, halves * divisors * float(limits.smallest_subnormal))
    noise = chance.integers(0, 2 ** width(kind), (2, count), np.uint64)
    return np.hstack([first, near_ties, noise[0]]), np.hstack(
        [second, encode(kind, divisors), noise[1]]
    )


@pytest.mark.parametrize("kind", ["f16", "f32", "f64"])
@np.errstate(all="ignore")
def test_the_compilers_division_is_correctly_rounded(device, kind):
    first, second = hard_divisions(kind)
    expected = encode(kind, decode(kind, first) / decode(kind, second))
    got = apply(device, "divide", kind, first, second)
    # The f64 sequence has one step fewer, and may miss an exact tie between denormals by a hair.
    for index in np.flatnonzero((got != expected) & (expected < 2**52) & (kind == "f64")):
        a, b = map(Fraction, decode(kind, np.array([first[index], second[index]])))
        if a / b * 2**1075 == int(got[index]) + int(expected[index]):
            got[index] = expected[index]
    assert_same(kind, got, expected)


@pytest.mark.parametrize(
    ("name", "function"), [("add", np.add), ("less", np.less), ("divide", np.divide)]
)
@np.errstate(all="ignore")
def test_the_flushing_mode_takes_denormals_for_zero(flushing, name, function):
    first, second = hard_divisions("f32")
    exact = function(flush(decode("f32", first)), flush(decode("f32", second)))
    expected = encode("f32", flush(exact.astype(np.float32)))
    assert_same("f32", apply(flushing, name, "f32", first, second), expected)


def test_a_denormals_class_shows_even_when_flushing(flushing):
    codes = np.resize([0, 1, 0x80000001, 0x800000], 64)
    assert decode("f32", apply(flushing, "denormal", "f32", codes, codes))[:4].tolist() == [
        0,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(("name", "function"), [("sine", np.sin), ("cosine", np.cos)])
def test_angles_are_in_turns(device, name, function):
    turns = np.append(np.arange(-63, 64) / 32 + np.arange(127) % 2 * 1000, 3e38)
    codes = encode("f32", turns)
    expected = np.round(function(2 * np.pi * (turns % 1)), 12).astype(np.float32)
    assert (decode("f32", apply(device, name, "f32", codes, codes)) == expected).all()


def test_vector_registers_are_indexed(device):
    assert any(each.name == "s_set_gpr_idx_on" for each in device.program.instructions)
    for source, target in [(0, 31), (31, 0), (7, 20)]:
        rows = np.arange(64 * 32, dtype=np.int32).reshape(64, 32)
        expected = rows.copy()
        expected[:, target] = rows[:, source] + 1
        device.run("vector_index", rows, source, target)
        assert (rows == expected).all()


def test_clocks_advance_and_workgroups_go_round_the_dies(device):
    dies = np.zeros(20, np.int32)
    device.run("wait_and_place", dies, grid=20)
    assert dies.tolist() == [index % 8 for index in range(20)]


SCALAR_INDEX = "s_mov_b32 m0, 4; s_movrels_b32 s0, s3; s_movreld_b64 s[8:9], s[2:3]"
SOURCE_INDEX = """s_set_gpr_idx_on 0, gpr_idx(SRC1); s_set_gpr_idx_idx 5; v_sub_u32 v0, v1, v2;
    s_set_gpr_idx_off"""
MINIMUM = "v_min_f32 v0, v1, v2"
FAR_INDEX = """s_set_gpr_idx_on 255, gpr_idx(DST); v_mov_b32 v70, 0; s_set_gpr_idx_off;
    s_mov_b32 m0, -1; s_movreld_b32 s0, 0"""
SATURATING = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1;"
REFUSED = {
    "s_sethalt 1": "the instruction s_sethalt",
    ".long 0xffffffff": "the instruction .long",
    "v_add_f32 v0, v1, v2 mul:2": "output modifiers in a mode where hardware ignores them",
    "v_mad_u32_u24 v0, v1, v2, v3 clamp": "the modifier clamp",
    "v_mad_u32_u16 v0, v1, v2, v3 op_sel:[0,0,1,0]": "these modifiers",
    "s_mov_b32 s0, ttmp0": "the operand ttmp0",
    "s_getreg_b32 s0, hwreg(HW_REG_HW_ID)": "this register",
    "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 3": "this floating-point mode",
    f"{SATURATING} v_cvt_f16_f32 v0, 1e9": "the mode in which f16 saturates",
    "s_bitset1_b32 s21, 31; buffer_load_dword v0, off, s[20:23], 0": "swizzled buffers",
    "v_mfma_f32_32x32x1_2b_f32 v[0:31], v32, v33, 0 cbsz:7": "this cbsz and abid",
}
# With a signalling NaN in v1 and 1.0 in v2: the result in IEEE mode with DX10 clamp, and without.
BOTH_OFF = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 8, 2), 0;"
ONE, SIGNALLING, QUIET = 0x3F800000, 0x7F800001, 0x7FC00001
BY_MODE = {
    "v_max_f32 v0, v1, v2": (QUIET, ONE),
    "v_min3_f32 v0, v2, v2, v1": (QUIET, ONE),
    "v_med3_f32 v0, v2, v2, v1": (QUIET, ONE),
    "v_add_f32 v0, v1, v2 clamp": (0, QUIET),
    "v_mov_b32 v3, 0x3c007c01; v_pk_min_f16 v0, v3, v3 op_sel:[0,1]": (0x3C007E01, 0x3C003C00),
    "v_mov_b32 v3, 0x40007e00; v_pk_mul_f16 v0, v3, v3 clamp": (0x3C000000, 0x3C007E00),
}
SCALED = f"""{BOTH_OFF} s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0;
    v_add_f32 v0, 1.0, 2.0 mul:2; v_add_f32 v1, 1.0, 2.0 div:2; v_mul_f32 v2, -1.0, 0 mul:4;
    v_add_f32 v3, 0.5, 0 clamp mul:4"""
MODES = [*BY_MODE, *(BOTH_OFF + text for text in BY_MODE), SCALED]
SNIPPETS = Snippets([SCALAR_INDEX, SOURCE_INDEX, MINIMUM, FAR_INDEX, *MODES, *REFUSED])


@pytest.mark.parametrize("text", BY_MODE)
def test_ieee_mode_and_dx10_clamp_decide_what_becomes_of_a_nan(text):
    state = State.random()
    state.v[1], state.v[2] = SIGNALLING, ONE
    results = (SNIPPETS.run(mode + text, state).v[0, 0] for mode in ("", BOTH_OFF))
    assert tuple(results) == BY_MODE[text]


def test_output_modifiers_scale_results_outside_ieee_mode():
    results = SNIPPETS.run(SCALED, State.random()).v[:4, 0]
    assert results.tolist() == np.array([6, 1.5, 0, 1], np.float32).view(np.uint32).tolist()


def test_a_signalling_nan_beats_a_number_and_a_quiet_one_does_not():
    state = State.random()
    state.v[1], state.v[2] = np.resize([0x7F800001, 0x7FC00001], 64), 0x3F800000
    assert SNIPPETS.run(MINIMUM, state).v[0, :2].tolist() == [0x7FC00001, 0x3F800000]


def test_scalar_registers_are_indexed():
    before = State.random()
    expected = before.s.copy()
    expected[[0, 12, 13]] = before.s[[7, 2, 3]]
    assert SNIPPETS.run(SCALAR_INDEX, before).s.tolist() == expected.tolist()


def test_only_the_named_operands_are_indexed():
    before = State.random()
    assert (SNIPPETS.run(SOURCE_INDEX, before).v[0] == before.v[1] - before.v[7]).all()


def test_an_index_beyond_the_registers_writes_nothing():
    before = State.random()
    assert (SNIPPETS.run(FAR_INDEX, before).words == before.words).all()


@pytest.mark.parametrize("text", REFUSED)
def test_what_is_not_emulated_is_named_and_never_skipped(text):
    with pytest.raises(CannotJudgeError, match=f"the emulator lacks .*{REFUSED[text]}"):
        SNIPPETS.run(text, State.random())


def test_a_kernel_in_another_floating_point_mode_is_refused():
    device = Device(SOURCE, ["-Xclang", "-fdenormal-fp-math=preserve-sign"])
    with pytest.raises(CannotJudgeError, match="lacks the floating-point mode of add_f32"):
        apply(device, "add", "f32", LANES, LANES)
