"""The device functions of our HIP headers, against NumPy and torch."""

import math

import numpy as np
import pytest
import torch
from device import Device
from hipsmith.target import MI300X, MI355X

LANES = np.arange(64)


def evaluate(expressions, x, *, declared="float", result=np.float32, headers=(), gpu=MI355X):
    """Each expression of `x` (and of `lane`) over an array, as a row."""
    stores = "".join(f"out[{row} * n + i] = {each};\n" for row, each in enumerate(expressions))
    out_type = {np.float32: "float", np.int64: "long"}[result]
    source = "".join(f"#include <hip/{name}.h>\n" for name in headers)
    source += f"""extern "C" __global__ void k(const {declared}* in, {out_type}* out, int n) {{
      const int lane = threadIdx.x, i = blockIdx.x * 64 + lane;
      const {declared} x = in[i];
      {stores}
    }}"""
    out = np.zeros((len(expressions), len(x)), result)
    execution = Device(source, target=gpu).run("k", x, out, len(x), grid=len(x) // 64, block=64)
    assert execution.completed
    return dict(zip(expressions, out, strict=True))


MATH = {
    "expf(x)": np.exp,
    "exp2f(x)": np.exp2,
    "expm1f(x)": np.expm1,
    "exp(double(x))": np.exp,
    "logf(x)": np.log,
    "log2f(x)": np.log2,
    "log(double(x))": np.log,
    "log1pf(x)": np.log1p,
    "std::sqrt(x)": np.sqrt,
    "rsqrtf(x)": lambda x: 1 / np.sqrt(x),
    "cbrtf(x)": np.cbrt,
    "powf(x, 3)": lambda x: x**3,
    "powf(1.5f, x)": lambda x: 1.5**x,
    "fmodf(x, 0.75f)": lambda x: np.fmod(x, 0.75),
    "sinf(x)": np.sin,
    "cosf(x)": np.cos,
    "tanf(x)": np.tan,
    "atanf(x)": np.arctan,
    "asinf(x / 8)": lambda x: np.arcsin(x / 8),
    "acosf(x / 8)": lambda x: np.arccos(x / 8),
    "atanhf(x / 8)": lambda x: np.arctanh(x / 8),
    "hypotf(x, 2)": lambda x: np.hypot(x, 2),
    "sinhf(x)": np.sinh,
    "coshf(x)": np.cosh,
    "tanhf(x)": np.tanh,
    "erff(x)": np.vectorize(math.erf),
    "roundf(x)": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rintf(x)": np.rint,
    "max(x, 1.0f)": lambda x: np.fmax(x, 1),
    "__saturatef(x)": lambda x: np.clip(x, 0, 1),
}


def test_math_is_as_accurate_as_float_allows():
    special = [0, 1, -1, 0.5, 2.5, 8, 1e-20, -1e-20, 80, -80, 1e5, np.inf, -np.inf, np.nan]
    random = np.random.default_rng(0).normal(0, 4, 128 - len(special))
    x = np.array([*special, *random], np.float32)
    with np.errstate(all="ignore"):
        for expression, got in evaluate(list(MATH), x).items():
            expected = MATH[expression](x.astype(np.float64)).astype(np.float32)
            np.testing.assert_allclose(got, expected, rtol=4e-7, err_msg=expression)


def test_shuffles_votes_and_bits():
    x = np.random.default_rng(1).integers(0, 2**32, 64, np.uint32)
    wide, within = x.astype(np.int64), LANES % 16
    expected = {
        "__shfl(x, 19, 16)": x[LANES - within + 3],
        "__shfl_up(x, 3, 16)": x[np.where(within < 3, LANES, LANES - 3)],
        "__shfl_down(x, 5)": x[np.where(LANES + 5 > 63, LANES, LANES + 5)],
        "__shfl_xor(x, 16, 16)": x[LANES & ~16],
        "__shfl_xor_sync(~0ull, long(x) << 20, 33)": wide[LANES ^ 33] << 20,
        "__ballot(lane % 32 == 2)": 4 + (4 << 32),
        "__any(lane == 9) + 2 * __all(lane > 0)": 1,
        "__syncthreads_count(lane < 10)": 10,
        "__popc(x)": [int(each).bit_count() for each in x],
        "__clz(x >> lane / 2 >> 1)": [
            32 - (int(each) >> at // 2 + 1).bit_length() for at, each in enumerate(x)
        ],
        "__byte_perm(x, 0xAB, 0x4012)": (wide >> 16 & 0xFF)
        | wide & 0xFF00
        | (wide & 0xFF) << 16
        | 0xAB << 24,
        "__funnelshift_l(x, 1, lane)": (1 << 32 | wide) << LANES % 32 >> 32 & 0xFFFFFFFF,
        "__umulhi(x, 1u << 30)": wide >> 2,
        "(make_uint4(x, 1, 2, 3) * 2u + uint4{1, 0, 0, 0}).x": wide * 2 + 1 & 0xFFFFFFFF,
        "alignof(float4) + sizeof(float3) + alignof(uchar2)": 16 + 12 + 2,
    }
    for expression, got in evaluate(
        list(expected), x, declared="unsigned", result=np.int64
    ).items():
        np.testing.assert_array_equal(got, expected[expression], err_msg=expression)


def test_sixteen_bit_floats_round_as_torch_does():
    x = torch.randn(64, generator=torch.Generator().manual_seed(2)) * 100
    x[0] = 1 + 2**-8  # halfway between two bfloat16 values
    b, h = x.bfloat16(), x.half()
    expected = {
        "__bfloat162float(__float2bfloat16(x))": b,
        "hip_bfloat16(x)": b,
        "__hip_bfloat16(x) * __hip_bfloat16(3)": b * 3,
        "__half2float(__hadd(__float2half(x), __int2half_rn(1)))": h + 1,
        "__high2float(__hmul2(__floats2half2_rn(0, x), __float2half2_rn(3)))": h * 3,
        "__bfloat1622float2(__float22bfloat162_rn({1, x})).y": b,
        "__hmul2(__hip_bfloat162(1, x), __hip_bfloat162(2, 3)).__xy_bf162[1]": b * 3,
    }
    results = evaluate(list(expected), x.numpy(), headers=["hip_bf16", "hip_bfloat16", "hip_fp16"])
    for expression, got in results.items():
        np.testing.assert_array_equal(got, expected[expression].float(), err_msg=expression)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("e4m3", torch.float8_e4m3fn),
        ("e5m2", torch.float8_e5m2),
        ("e4m3_fnuz", torch.float8_e4m3fnuz),
        ("e5m2_fnuz", torch.float8_e5m2fnuz),
    ],
)
def test_fp8_converts_as_torch_does_but_saturates(name, dtype):
    values = torch.arange(256, dtype=torch.uint8).view(dtype).float()
    finite = values[values.isfinite()].sort().values
    halfway = (finite[1:] + finite[:-1]) / 2
    x = torch.cat([finite, halfway, halfway * 1.01, finite[[0, -1]] * 4, torch.zeros(64)])
    x = x[: len(x) // 64 * 64]
    decoded = f"__builtin_bit_cast(__hip_fp8_{name}, uint8_t(i))"
    forms, gpu = [decoded, f"__hip_fp8_{name}(x)"], MI300X if "fnuz" in name else MI355X
    got = list(evaluate(forms, x.numpy(), headers=["hip_fp8"], gpu=gpu).values())
    np.testing.assert_array_equal(got[0][:256], values)
    np.testing.assert_array_equal(got[1], x.clamp(finite[0], finite[-1]).to(dtype).float())


def test_fp4_rounds_to_even_and_saturates_with_the_instruction_or_without():
    x = np.arange(-32, 32, dtype=np.float32) / 4
    sizes = np.array([0, 1, 2, 4, 0.5, 1.5, 3, 6])  # the even codes first, so that they win a tie
    nearest = np.copysign(sizes[abs(abs(x)[:, None] - sizes).argmin(1)], x)
    forms = [
        "__hip_fp4_e2m1(x)",
        "float2(__hip_fp4x2_e2m1(float2(1, x))).y",
        "hipsmith::decode_fp4(hipsmith::encode_fp4(x))",
    ]
    for form, got in evaluate(forms, x, headers=["hip_fp4"]).items():
        np.testing.assert_array_equal(got, nearest, err_msg=form)


def test_atomics_on_every_kind_of_number():
    source = """#include <hip/hip_bf16.h>
    __device__ __hip_bfloat162 atomicAdd(__hip_bfloat162* to, __hip_bfloat162 value) {
      return unsafeAtomicAdd(to, value);
    }
    extern "C" __global__ void k(float* real, unsigned* whole, __hip_bfloat16* small) {
      atomicAdd((__hip_bfloat162*)small, __shfl_xor_sync(~0ull, __hip_bfloat162(1, 2), 1));
      atomicAdd(real, 1), atomicMax(real + 1, threadIdx.x), atomicInc(whole, 9);
      atomicCAS(whole + 1, 0, 7), unsafeAtomicAdd(small + (threadIdx.x < 10), 1.0f);
    }"""
    real, whole, small = np.zeros(2, np.float32), np.zeros(2, np.uint32), torch.zeros(2).bfloat16()
    Device(source).run("k", real, whole, small.view(torch.int16).numpy(), grid=1, block=64)
    assert (real.tolist(), whole.tolist(), small.tolist()) == ([64, 63], [4, 7], [118, 138])


def test_widening_conversions_take_the_byte_that_is_asked_for():
    calls = [f"__builtin_amdgcn_cvt_scalef32_pk_f32_fp4(x, 1.0f, {byte})[0]" for byte in range(4)]
    results = evaluate(calls, np.full(64, 0x04030201, np.uint32), declared="unsigned")
    assert [row[0] for row in results.values()] == [0.5, 1, 1.5, 2]
