"""A real compile error is the submission's failure; a name that we lack is not."""

import pytest
from hipsmith import Options, Session
from host.texts import ADD, RUN, errors, submission, with_fallback
from run.toy import write

IN_KERNEL, IN_HOST = "  c[i] =", "  return c;"
BF16 = "#include <hip/hip_bf16.h>\n"
ROWS = "__shared__ float rows[2][64];"


def inserting(line, before):
    return submission((ADD + RUN).replace(before, f"  {line}  // here\n{before}", 1))


@pytest.mark.parametrize(
    ("line", "before", "words"),
    [
        ("int j = k_half;", IN_KERNEL, "undeclared identifier 'k_half'"),
        ("int j = y1;", IN_KERNEL, "undeclared identifier 'y1'"),
        ("__builtin_amdgcn_s_barier();", IN_KERNEL, "__builtin_amdgcn_s_barier"),
        ('asm("v_no_such_thing v0");', IN_KERNEL, "invalid instruction"),
        ("__shfl_xor_sync(0xffffffff, 1, 1);", IN_KERNEL, "64-bit integer"),
        ("float2 pair; pair.z = 0;", IN_KERNEL, "no member named 'z'"),
        ("c[0] = __float2half(a[0]);", IN_KERNEL, "use __half2float"),
        ("__half h{}; h = h * h;", IN_KERNEL, "use __hmul"),
        ("__builtin_amdgcn_global_load_lds(c, nullptr, 16, 0, 0);", IN_KERNEL, "__gfx950__"),
        ("a.szie(0);", IN_HOST, "no member named 'szie'"),
        ("a.data_ptr<float4>();", IN_HOST, "no dtype for this type"),
        ("torch::emty({1});", IN_HOST, "no member named 'emty'"),
        ("hipLaunchKernelGGL(add, 1, 1, 0, 0, a);", IN_HOST, "too few arguments"),
        ("constexpr int size = warpSize;", IN_KERNEL, "warpSize is no constant"),
        ("atomicAdd((long*)c, 1);", IN_KERNEL, "no matching function for call to 'atomicAdd'"),
        ("__shfl_xor(float4{}, 1);", IN_KERNEL, "no matching function for call to '__shfl_xor'"),
        ("__half h; h.__x = 0;", IN_KERNEL, "protected"),
        ("__nanosleep(1);", IN_KERNEL, "undeclared identifier '__nanosleep'"),
        ("hipDeviceSynchronise();", IN_HOST, "undeclared identifier 'hipDeviceSynchronise'"),
        ('#include "mine.h"', IN_HOST, "'mine.h' file not found"),
    ],
)
def test_a_compile_error_fails_at_its_line_despite_a_fallback(judge, line, before, words):
    record = judge(with_fallback(inserting(line, before)))
    assert (record.exit_code, errors(record)) == (1, [("compile", judge.line_of("// here"))])
    assert words in record.findings[0].message


@pytest.mark.parametrize(
    ("line", "before", "name"),
    [
        ("#include <hipblaslt/hipblaslt.h>", "__global__", "hipblaslt/hipblaslt.h"),
        (f"{ROWS} __builtin_amdgcn_global_load_lds(c, rows[i], 4, 0, 0);", IN_KERNEL, "&array[0]"),
        ("hipMemPool_t pool;", IN_HOST, "hipMemPool_t"),
        ("hipDeviceProp_t().memoryBusWidth;", IN_HOST, "memoryBusWidth"),
        ("a.packed_accessor32<float, 2>();", IN_HOST, "packed_accessor32"),
        ("torch::linspace(0, 1, 5);", IN_HOST, "torch::linspace"),
        ("a.to(torch::kComplexFloat);", IN_HOST, "kComplexFloat"),
        ("c[0] = lgammaf(a[0]);", IN_KERNEL, "lgammaf"),
        ("c[0] = std::erfc(a[0]);", IN_KERNEL, "this form of erfc"),
        ("c[0] = erfinvf(sqrtf(a[0]));", IN_KERNEL, "erfinvf"),
        ("c[0] = __ll2float_rz(i);", IN_KERNEL, "__ll2float_rz"),
    ],
)
def test_a_name_that_we_lack_cannot_be_judged_despite_a_fallback(judge, line, before, name):
    record = judge(with_fallback(inserting(line, before)))
    assert (record.exit_code, errors(record)) == (3, [])
    assert name in record.cannot_judge
    assert f".py:{judge.line_of('// here')}:" in record.cannot_judge


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("import tilelang", "TileLang"),
        ("ctypes.CDLL('libamdhip64.so').hipMemPoolCreate", "hipMemPoolCreate"),
        ("ctypes.CDLL('libhipblaslt.so')", "libhipblaslt"),
        ("subprocess.run(['rocminfo'])", "rocminfo"),
        ("torch.utils.cpp_extension.CUDAExtension", "CUDAExtension"),
    ],
)
@pytest.mark.parametrize("indent", ["", "    "], ids=["at import", "in the call"])
def test_what_needs_a_gpu_is_named_although_the_file_catches_it(judge, statement, name, indent):
    attempt = f"{indent}try: {statement}\n{indent}except: pass\n"
    record = judge(
        "import ctypes, subprocess, torch\n"
        f"def custom_kernel(data):\n    c = data[0] + data[1]\n{attempt if indent else ''}"
        f"    return c\n{'' if indent else attempt}"
    )
    assert record.exit_code == 3
    assert name in record.cannot_judge


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("atomicAdd((__hip_bfloat16*)c, 1.0f);", "use unsafeAtomicAdd"),
        ("__builtin_bit_cast(int, __hip_bfloat162());", "trivially copyable"),
    ],
)
def test_what_hip_refuses_of_bfloat16_fails(judge, line, words):
    record = judge(inserting(line, IN_KERNEL).replace("__global__", BF16 + "__global__"))
    assert errors(record) == [("compile", judge.line_of("// here"))]
    assert words in record.findings[0].message


def test_a_missing_device_function_is_ours_only_if_rocm_would_define_it(judge):
    declared = 'extern "C" __device__ float NAME(float);' + ADD.replace("b[i]", "NAME(b[i])") + RUN
    assert (
        "__ocml_j0_f32" in judge(submission(declared.replace("NAME", "__ocml_j0_f32"))).cannot_judge
    )
    assert judge(submission(declared.replace("NAME", "mine"))).exit_code == 1


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("__half h = at::Half(hexp(__float2half(1))); __half2float(__hadd(h, h));", ""),
        (
            "__half h = a[0]; c[i] = h * h;",
            "-U__HIP_NO_HALF_OPERATORS__ -U__HIP_NO_HALF_CONVERSIONS__",
        ),
    ],
)
def test_what_torch_s_flags_leave_of_half_compiles(judge, line, flags):
    hip = (ADD + RUN).replace(IN_KERNEL, f"{line}\n{IN_KERNEL}")
    assert judge(submission(hip, options=f"extra_cuda_cflags=[{flags!r}]")).exit_code == 0


def test_a_build_inside_the_call_fails_too(judge):
    text = inserting("oops;", IN_KERNEL)
    build = next(line for line in text.splitlines() if line.startswith("module = "))
    lazy = f"    try: {build}\n    except BaseException: return a + b\n    return module"
    record = judge(text.replace(f"{build}\n", "").replace("    return module", lazy))
    assert errors(record) == [("compile", judge.line_of("// here"))]


@pytest.mark.parametrize(
    ("conversion", "kind"),
    [
        ("float(__hip_fp8_e4m3_fnuz(a[i]))", "compile"),
        ("__hip_cvt_float_to_fp8(a[i], __HIP_NOSAT, __HIP_E5M2_FNUZ)", "crash"),
    ],
)
def test_the_fp8_formats_of_another_gpu_are_only_for_the_host(judge, conversion, kind):
    on_host = "#include <hip/hip_fp8.h>\nfloat one() { return __hip_fp8_e4m3_fnuz(1.f); }"
    record = judge(submission(on_host + ADD.replace("b[i]", conversion) + RUN))
    assert [each for each, _ in errors(record)] == [kind]
    assert "gfx942 only the _fnuz" in str(record.findings[0]).lower()


def test_a_kernel_that_runs_out_of_time_is_not_judged_wherever_its_waves_are(judge, tmp_path):
    slow = """
    __global__ void add(const float* a, const float* b, volatile float* c) {
      for (int i = 0; threadIdx.x == 0 && i < 1 << 30; ++i) c[blockIdx.x] = i;
      __syncthreads();
      c[0] = 0;
    }
    """
    path = write(tmp_path, submission(slow + RUN.replace("a.size(0), a.size(1)", "1, 128")))
    with Session(judge.session.workspace, Options(backend="emu", timeout=0.3)) as session:
        record = session.evaluate(path, [{"rows": 4, "columns": 64, "seed": 1}])
    assert (record.exit_code, errors(record)) == (3, [])
    assert "the emulator was still running" in record.cannot_judge
