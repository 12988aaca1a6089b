"""The MI300X: gfx942's own instructions, its FNUZ FP8, and what it lacks of gfx950."""

import itertools

import numpy as np
import pytest
from device import Device
from emulator.snippets import LANES, Snippets, State
from hipsmith.host import compile_kernels
from hipsmith.sanitizer.hazards import find_hazards
from hipsmith.target import MI300X, MI355X
from hipsmith.toolchain import ToolError

FORMATS = {"fp8": (3, 8), "bf8": (2, 16)}  # mantissa bits and bias
SATURATE = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1;"
WIDEN = "v_cvt_pk_f32_{0} v[2:3], v0; v_cvt_f32_{0}_sdwa v4, v0 src0_sel:BYTE_2"
NARROW = "v_cvt_pk_{}_f32 v2, v0, v1"
MFMA = "v_mfma_f32_16x16x32_{}_{} v[4:7], v[0:1], v[2:3], 0; s_nop 15"
XF32 = "v_mfma_f32_16x16x8_xf32 v[4:7], v[0:1], v[2:3], 0; s_nop 15"
PAIRS = list(itertools.product(FORMATS, repeat=2))
SNIPPETS = Snippets(
    [text.format(name) for text in (WIDEN, NARROW, SATURATE + NARROW) for name in FORMATS]
    + [*(MFMA.format(*pair) for pair in PAIRS), XF32],
    target=MI300X,
)


def values(name):
    """Of all 256 codes."""
    bits, bias = FORMATS[name]
    exponent, mantissa = np.divmod(np.arange(128), 1 << bits)
    sizes = (np.sign(exponent) + mantissa / 2**bits) * 2.0 ** (np.maximum(exponent, 1) - bias)
    return np.array([*sizes, np.nan, *-sizes[1:]], np.float32)


def product(after, a, b):
    """What D holds and should hold, for factors by lane and element."""
    a, b = (each.reshape(4, 16, -1).transpose(1, 0, 2).reshape(16, -1) for each in (a, b))
    result = after.get(4, np.float32, 4).reshape(4, 16, 4).transpose(0, 2, 1).reshape(16, 16)
    return result, a.astype(np.float64) @ b.T


@pytest.mark.parametrize("name", FORMATS)
def test_every_code_widens_to_its_fnuz_value(name):
    assert values(name)[127] == {"fp8": 240, "bf8": 57344}[name]
    for shift in range(4):
        state, codes = State.random(), np.roll(np.arange(256, dtype=np.uint8).reshape(64, 4), shift)
        state.put(0, codes)
        after = SNIPPETS.run(WIDEN.format(name), state)
        np.testing.assert_array_equal(after.get(2, np.float32, 3), values(name)[codes[:, :3]])


def narrowed(text, numbers):
    state = State.random()
    state.put(0, np.resize(np.array(numbers, np.float32), (64, 2)))
    return SNIPPETS.run(text, state).get(2, np.uint8)[:, :2].ravel()[: len(numbers)].tolist()


@pytest.mark.parametrize("name", FORMATS)
def test_narrowing_rounds_to_even_and_has_one_zero_and_one_nan(name):
    text, sizes, codes = NARROW.format(name), values(name)[:128], np.arange(128)
    assert narrowed(text, sizes) == codes.tolist()
    assert narrowed(text, -sizes) == [0, *range(129, 256)]
    assert narrowed(text, (sizes[:-1] + sizes[1:]) / 2) == (codes[1:] & ~1).tolist()
    edges = [-1e-9, np.nan, 1e9, -1e9]
    assert narrowed(text, edges) == [0, 0x80, 0x80, 0x80]
    assert narrowed(SATURATE + text, edges) == [0, 0x80, 0x7F, 0xFF]


@pytest.mark.parametrize("names", PAIRS, ids=str)
def test_the_matrix_instructions_read_fnuz(names):
    state, codes = State.random(), np.random.default_rng(1).integers(129, 384, (2, 64, 8)) % 256
    state.put(0, np.hstack(codes).astype(np.uint8))
    a, b = (values(name)[each] for name, each in zip(names, codes, strict=True))
    np.testing.assert_allclose(*product(SNIPPETS.run(MFMA.format(*names), state), a, b), rtol=1e-6)


def test_xf32_keeps_ten_bits_of_each_mantissa():
    state, factors = State.random(), np.random.default_rng(2).random((64, 4), np.float32)
    state.put(0, factors)
    kept = (factors.view(np.uint32) & 0xFFFFE000).view(np.float32)
    np.testing.assert_allclose(*product(SNIPPETS.run(XF32, state), *np.hsplit(kept, 2)), rtol=1e-6)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("*p = __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(1, *p, 0)[0];", "needs target feature"),
        ('asm volatile("v_permlane32_swap_b32 v0, v1");', "not supported on this GPU"),
        ("__shared__ float a[16385]; a[(int)*p] = 1; *p = a[3];", r"exceeds limit \(65536\)"),
    ],
)
def test_what_only_gfx950_has_does_not_compile(body, message):
    with pytest.raises(ToolError, match=message):
        compile_kernels(f"__global__ void k(float* p) {{ {body} }}", target=MI300X)


@pytest.mark.parametrize(
    ("mfma", "on_gfx942", "on_gfx950"),
    [("f32_32x32x8_f16 v[0:15], v[20:21]", 11, 12), ("f64_16x16x4_f64 v[0:7], v[20:21]", 11, 19)],
)
def test_results_of_mfmas_are_ready_sooner(mfma, on_gfx942, on_gfx950):
    text = f"v_mfma_{mfma}, v[20:21], 0\\nv_mov_b32 v20, v0"
    source = f'extern "C" __global__ void k() {{ asm volatile("{text}"); }}'
    for target, needed in ((MI300X, on_gfx942), (MI355X, on_gfx950)):
        (hazard,) = find_hazards(
            Device(source, target=target).program.instructions, target
        ).values()
        assert f"needs {needed} wait states" in hazard.message


def test_the_wait_states_are_those_that_the_compiler_gives():
    source = """
        template <class T, int n> using V = T __attribute__((ext_vector_type(n)));
        __global__ void k(V<_Float16, 4>* a, V<float, 16>* c, V<double, 4>* d) {
          c[threadIdx.x] = 3 + __builtin_amdgcn_mfma_f32_32x32x8f16(*a, *a, *c, 0, 0, 0);
          __builtin_amdgcn_sched_barrier(0);
          d[threadIdx.x] = 3 + __builtin_amdgcn_mfma_f64_16x16x4f64(d[1].x, 2, *d, 0, 0, 0);
        }"""
    instructions = Device(source, target=MI300X).program.instructions
    assert not find_hazards(instructions, MI300X, trust_compiler=False)
    causes = {e.cause for e in find_hazards(instructions, MI355X, trust_compiler=False).values()}
    assert len(causes) == 2


def test_a_launch_gets_64_kib_of_lds():
    source = 'extern "C" __global__ void k(int* p) { p[threadIdx.x] = threadIdx.x; }'
    device, cells = Device(source, target=MI300X), np.zeros(64, np.int32)
    device.run("k", cells, dynamic_lds=65536)
    assert (cells == LANES).all()
    (fault,) = device.launch("k", cells, dynamic_lds=65540).faults
    assert "more than a compute unit's 65,536" in fault.message
