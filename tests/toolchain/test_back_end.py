"""ROCm's back end takes a file's flags as the server would."""

import numpy as np
import pytest
from device import Device
from hipsmith.host import compile_kernels
from hipsmith.target import MI355X
from hipsmith.toolchain import ToolError

SUM = "float sum = 0; for (int i = 0; i < 8; ++i) sum += p[i] / p[9]; p[threadIdx.x] = sum;"
WIDEN = "\n".join(
    f"p[{byte}] = __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(0x05040302 + (int)p[7], 1, {byte})[0];"
    for byte in range(4)
)


def kernel(body):
    return f'extern "C" __global__ void k(float* p) {{\n{body}\n}}'


def text(body, *flags):
    return "\n".join(
        each.text for each in compile_kernels(kernel(body), flags, target=MI355X).statements
    )


@pytest.mark.parametrize(
    ("flags", "sign"),
    [
        (["-O0"], "scratch_store"),
        (["-O3", "-O1"], "s_cbranch"),
        (["-fno-unroll-loops"], "s_cbranch"),
        (["-mllvm", "-unroll-threshold=0", "-mllvm", "-unroll-max-count=1"], "s_cbranch"),
        (["-mllvm", "-amdgpu-kernarg-preload-count=2"], "s_nop 0\ns_nop 0\ns_nop 0\ns_nop 0"),
    ],
)
def test_a_files_flags_reach_the_optimiser(flags, sign):
    assert sign in text(SUM, *flags) and sign not in text(SUM)


def test_it_knows_that_a_threads_index_cannot_wrap():
    assert "offset:32" in text("p[threadIdx.x] = p[threadIdx.x + 8];")


def test_an_atomic_at_system_scope_is_a_loop_as_with_hips_header():
    assert "cmpswap" in text("atomicAdd_system(p + threadIdx.x, 1);")


def test_fast_math_reaches_it_too():
    assert "v_div_fixup" in text(SUM) and "v_div_fixup" not in text(SUM, "-ffast-math")


def test_an_option_that_only_amds_llvm_has_is_taken_and_odd_characters_survive():
    flags = ["-mllvm", "-amdgpu-coerce-illegal-types=1", '-DTEXT="a$b `c`\\n"']
    assert "v_mov_b32_e32 v1, 0x41100000" in text("*p = sizeof(TEXT);", *flags)


@pytest.mark.parametrize(
    ("body", "flags", "message"),
    [
        ("", ["-mllvm", "-amdgpu-early-inline"], "refuses an -mllvm flag: there is no option"),
        ("", ["-mllvm", "-unroll-threshold=many"], "refuses an -mllvm flag: .*'many'"),
        ('asm volatile("; %0" :: "{v300}"(*p));', [], r"source.hip:2:1: error: couldn't allocate"),
        ("__shared__ float a[50000]; a[(int)*p] = 1; *p = a[3];", [], r"hip:1:\d: error: local m"),
        (
            'asm("v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[4:11], 0, s1, v5");',
            [],
            "source.hip:2:1: error: invalid operand",
        ),
    ],
)
def test_its_errors_come_in_clangs_form_at_the_sources_line(body, flags, message):
    with pytest.raises(ToolError, match=message):
        text(body, *flags)


def test_a_builtin_that_is_newer_than_the_servers_compiler_is_named():
    call = "__builtin_amdgcn_load_to_lds(p, (__attribute__((address_space(3))) void*)a, 4, 0, 0);"
    with pytest.raises(ToolError, match=r"back end lacks llvm\.amdgcn\.load\.to\.lds"):
        text(f"__shared__ float a[64]; {call} *p = a[1];")


def test_a_crash_in_it_ends_only_its_own_process_and_is_explained():
    other_gpus = '__device__ int swap(int) __asm("llvm.amdgcn.permlane64.i32");\n'
    with pytest.raises(ToolError, match=r"ended with status -\d+, as after a crash"):
        compile_kernels(other_gpus + kernel("p[threadIdx.x] = swap(threadIdx.x);"), target=MI355X)


def test_each_byte_selector_picks_its_byte():
    device, values = Device(kernel(WIDEN)), np.zeros(8, np.float32)
    device.run("k", values, block=1)
    assert values[:4].tolist() == [1, 1.5, 2, 3]


def test_a_large_result_that_is_built_in_place_has_a_generic_address():
    source = """
    struct Row { float x[32]; };
    __device__ Row count(Row* other) {
      Row row;
      const auto set = [&](int i) { row.x[i] = i; };
      for (int i = 0; i < 32; ++i) set(i);
      float& last = row.x[31];
      last += (&row == other) + ((Row*)(long)&row - &row);
      return row;
    }"""
    device = Device(source + kernel("p[threadIdx.x] = count((Row*)p).x[threadIdx.x];"))
    device.run("k", values := np.zeros(32, np.float32), block=32)
    assert values.tolist() == list(range(32))
