"""Code that reaches the GPU without load_inline's launches: hipRTC, modules and hipcc."""

import base64
import textwrap

import pytest
from hipsmith.host import compile_kernels
from hipsmith.target import MI355X
from host.texts import ADD, errors, submission

KERNEL = 'extern "C" ' + ADD.lstrip()

RTC = """
program, size = c.c_void_p(), c.c_size_t()
rtc = c.CDLL("/opt/rocm/lib/libhiprtc.so.7")
assert rtc.hiprtcVersion(c.byref(major := c.c_int()), c.byref(c.c_int())) == 0 and major
rtc.hiprtcCreateProgram(c.byref(program), SOURCE.encode(), b"add.hip", 0, None, None)
assert rtc.hiprtcCompileProgram(program, 1, (c.c_char_p * 1)(b"--gpu-architecture=gfx950")) == 0
rtc.hiprtcGetCodeSize(program, c.byref(size))
rtc.hiprtcGetCode(program, image := c.create_string_buffer(size.value))
assert hip.hipModuleLoadData(c.byref(module), image) == 0
"""
GENCO = """
open("add.hip", "w").write("#include <hip/hip_runtime.h>\\n" + SOURCE)
os.system("cd . && hipcc --genco --offload-arch=gfx950 add.hip -o add.co")
assert hip.hipModuleLoad(c.byref(module), b"add.co") == 0
"""
AS_LIST = "(c.c_void_p * 3)(*(c.addressof(values) + 8 * at for at in range(3))), None"
AS_BUFFER = "None, (c.c_void_p * 5)(1, c.addressof(values), 2, c.addressof(length), 3)"


def through_ctypes(load, source=KERNEL, arguments=AS_LIST):
    return f'''\
import base64, ctypes as c, ctypes.util, os, torch

SOURCE = r"""
{source}
"""
hip, module, kernel = c.CDLL(c.util.find_library("amdhip64")), c.c_void_p(), c.c_void_p()
{load}
assert hip.hipModuleGetFunction(c.byref(kernel), module, b"absent") == 500
hip.hipModuleGetFunction(c.byref(kernel), module, b"add")

def custom_kernel(data):
    out = torch.empty_like(data[0])
    values, length = (c.c_void_p * 3)(*(each.data_ptr() for each in (*data, out))), c.c_size_t(24)
    hip.hipModuleLaunchKernel(kernel, 4, 1, 1, 64, 1, 1, 0, None, {arguments})
    return out
'''


@pytest.mark.parametrize(("load", "arguments"), [(RTC, AS_LIST), (GENCO, AS_BUFFER)])
def test_a_module_runs_is_timed_and_keeps_its_lines(judge, load, arguments):
    case = judge.passes(through_ctypes(load, arguments=arguments), timed=True).cases[0]
    assert case.kernels == ["add"] and case.mean_us > 0
    overrun = judge(through_ctypes(load, KERNEL.replace("c[i]", "c[i + 1000000]"), arguments))
    assert errors(overrun) == [("out-of-bounds", judge.line_of("c[i +"))]
    broken = judge(through_ctypes(load, KERNEL.replace("b[i]", "oops")))
    assert errors(broken) == [("compile", judge.line_of("oops"))]


def test_a_code_object_in_the_file_is_loaded_and_a_damaged_one_is_refused(judge):
    image = base64.b64encode(compile_kernels(KERNEL, target=MI355X).code_object)
    load = f"""
    assert hip.hipModuleLoadData(c.byref(module), b"no code object") == 200
    assert hip.hipModuleLoad(c.byref(module), b"absent.co") == 301
    assert (hip.hipGetLastError(), hip.hipGetLastError()) == (301, 0)
    hip.hipModuleLoadData(c.byref(module), base64.b64decode({image}))
    """
    judge.passes(through_ctypes(textwrap.dedent(load)))


def test_a_code_object_that_only_the_server_has_gets_no_verdict(judge):
    record = judge(through_ctypes('hip.hipModuleLoad(c.byref(module), b"/opt/absent/add.co")'))
    assert record.exit_code == 3 and "/opt/absent/add.co" in record.cannot_judge


def test_a_handle_that_ctypes_cut_to_an_int_is_named(judge):
    record = judge(through_ctypes(RTC).replace("Kernel(kernel,", "Kernel(kernel.value,"))
    assert errors(record) == [("launch", judge.line_of("hipModuleLaunchKernel"))]


def test_hiprtc_has_no_standard_types_but_the_source_s_own(judge):
    source = KERNEL.replace("const int i", "const uint64_t i")
    assert errors(judge(through_ctypes(RTC, source))) == [("compile", judge.line_of("uint64_t"))]
    judge.passes(through_ctypes(RTC, f"typedef unsigned long long uint64_t;\n{source}"))


def test_hiprtc_from_cpp_with_a_header_a_template_and_a_variable(judge):
    hip = r"""
    #include <hip/hiprtc.h>
    #include <vector>
    const char* kHeader = "__device__ float weight;";
    const char* kSource = R"(#include "weight.h"
      template <class T> __global__ void add(const T* a, const T* b, T* c) {
        const int i = blockIdx.x * blockDim.x + threadIdx.x;
        c[i] = a[i] + weight * b[i];
      })";
    torch::Tensor run(torch::Tensor a, torch::Tensor b) {
      hiprtcProgram program;
      const char *name = "weight.h", *symbol;
      hiprtcCreateProgram(&program, kSource, "add.hip", 1, &kHeader, &name);
      hiprtcAddNameExpression(program, "add<float>");
      TORCH_CHECK(hiprtcCompileProgram(program, 0, nullptr) == HIPRTC_SUCCESS);
      hiprtcGetLoweredName(program, "add<float>", &symbol);
      size_t size;
      hiprtcGetCodeSize(program, &size);
      std::vector<char> image(size);
      hiprtcGetCode(program, image.data());

      hipModule_t module;
      hipFunction_t kernel;
      hipDeviceptr_t weight;
      hipModuleLoadData(&module, image.data());
      hipModuleGetFunction(&kernel, module, symbol);
      hipModuleGetGlobal(&weight, &size, module, "weight");
      const float one = 1;
      hipMemcpyHtoD(weight, &one, size);
      auto c = torch::empty_like(a);
      void *x = a.data_ptr(), *y = b.data_ptr(), *z = c.data_ptr(), *arguments[] = {&x, &y, &z};
      hipModuleLaunchKernel(kernel, 4, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr);
      return c;
    }
    """
    assert judge.passes(submission(hip)).cases[0].kernels == ["add<float>"]


def test_torch_compiles_a_kernel_through_hiprtc(judge):
    judge.passes(f"""
import torch
add = torch.cuda._compile_kernel({KERNEL!r}, "add")
def custom_kernel(data):
    out = torch.empty_like(data[0])
    add(grid=(4, 1, 1), block=(64, 1, 1), args=[*data, out])
    return out
""")


def test_a_library_from_hipcc_is_built_anew_in_each_run(judge, tmp_path):
    text = f'''
import ctypes as c, os, shutil, subprocess, torch
SOURCE = r"""#include <hip/hip_runtime.h>
{ADD}
extern "C" void run(float* a, float* b, float* c) {{ add<<<dim3{{4, 1}}, 64>>>(a, b, c); }}
"""
path, hipcc = {str(tmp_path / "add.so")!r}, "/opt/rocm/bin/hipcc"
if not os.path.exists(path):
    assert os.path.exists(hipcc) and shutil.which("hipcc")
    open("add.cpp", "w").write(SOURCE)
    subprocess.run([hipcc, "-c", "-fPIC", "-I/opt/rocm/include", "add.cpp"], check=True)
    subprocess.run(f"{{hipcc}} -shared add.o -o {{path}} -L/opt/rocm/lib -lamdhip64", shell=True)
library = c.CDLL(path)

def custom_kernel(data):
    out = torch.empty_like(data[0])
    library.run(*(c.c_void_p(each.data_ptr()) for each in (*data, out)))
    return out
'''
    judge.passes(text)
    assert errors(judge(text.replace("+ b[i]", "- b[i]")))[0][0] == "mismatch"
