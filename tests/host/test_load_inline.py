"""The ways in which files build and call their code."""

import shlex

import pytest
from host.texts import ADD, RUN, errors, submission

IMPORTS = "import ctypes, os, tempfile, torch\nfrom torch.utils import cpp_extension\n"

PLAIN_C = """
extern "C" int run(const float* a, const float* b, float* c) {
  hipLaunchKernelGGL(add, dim3(4), dim3(64), 0, 0, a, b, c);
  return hipGetLastError();
}
"""


def test_several_modules_with_listed_functions_flags_and_include_paths(judge):
    (judge.root / "sign.h").write_text("#define SIGN -\n")
    text = f"""{IMPORTS}
def build(name, **options):
    source = {ADD.replace("+ b", "SIGN b")!r}
    return cpp_extension.load_inline(
        name=name, cpp_sources=["torch::Tensor run(torch::Tensor, torch::Tensor);"],
        cuda_sources=[options.pop("first", ""), source, {RUN!r}], verbose=True, **options)

plus = build("plus", functions=["run"], extra_cuda_cflags=[
    "-O2 -DSIGN=+", "--offload-arch=gfx942;gfx950", "--save-temps", "-mcumode", "-fgpu-rdc",
    "-Rpass-analysis=kernel-resource-usage", "-mllvm", "-amdgpu-early-inline-all=true"])
minus = build("minus", first='#include "sign.h"', functions={{"run": "subtracts"}},
              extra_include_paths=[{str(judge.root)!r}])

def custom_kernel(data):
    a, b = data
    return plus.run(minus.run(plus.run(a, b), b), b)
"""
    assert judge.passes(text).cases[0].kernels == ["add"] * 3
    (judge.root / "sign.h").write_text("#define SIGN *\n")
    assert judge(text).exit_code == 1, "a header's edit must miss the cache"


@pytest.mark.parametrize("flag", ["-include {}/forced.h", "-isystem{}", "-iquote {}", "-I {}"])
def test_an_edit_to_a_header_that_a_flag_leads_to_misses_the_cache(judge, flag):
    (header := judge.root / "forced.h").write_text("#define SIGN +\n")
    flags = f"extra_cuda_cflags=[{flag.format(shlex.quote(str(judge.root)))!r}]"
    top = "" if "forced" in flag else '#include "forced.h"\n'
    text = submission(top + ADD.replace("+ b", "SIGN b") + RUN, options=flags)
    judge.passes(text)
    header.write_text("#define SIGN -\n")
    assert judge(text).exit_code == 1


@pytest.mark.parametrize(
    ("top", "flags"), [('#define HEADER "sign.h"\n', []), ("", ["'-DHEADER=<sign.h>'"])]
)
def test_an_edit_to_a_header_that_a_macro_names_misses_the_cache(judge, top, flags):
    (header := judge.root / "sign.h").write_text("#define SIGN +\n")
    flags = [*flags, f"-I{shlex.quote(str(judge.root))}"]
    source = f"{top}#include HEADER\n" + ADD.replace("+ b", "SIGN b") + RUN
    text = submission(source, options=f"extra_cuda_cflags={flags!r}")
    judge.passes(text)
    header.write_text("#define SIGN -\n")
    assert judge(text).exit_code == 1


def test_headers_of_one_name_are_searched_as_the_compiler_does(judge):
    for name in ("system", "quoted", "plain"):
        (judge.root / name).mkdir()
        (judge.root / name / "sign.h").write_text("#define SIGN +\n")

    def text(**folders):
        flags = [f"-{flag}{shlex.quote(str(judge.root / name))}" for flag, name in folders.items()]
        source = "#include <sign.h>\n" + ADD.replace("+ b", "SIGN b") + RUN
        return submission(source, options=f"extra_cuda_cflags={flags!r}")

    everywhere = text(isystem="system", iquote="quoted", I="plain")
    judge.passes(everywhere)
    (judge.root / "plain/sign.h").write_text("#define SIGN -\n")
    assert judge(everywhere).exit_code == 1
    assert "sign.h" in judge(text(iquote="quoted")).findings[0].message


def test_a_plain_library_through_ctypes_and_sources_from_files(judge):
    record = judge.passes(f"""{IMPORTS}
folder = tempfile.mkdtemp()
with open(f"{{folder}}/add.cu", "w") as file:
    file.write({ADD + PLAIN_C!r})
cpp_extension.load("add", [file.name], build_directory=folder, is_python_module=False)
library = ctypes.CDLL(f"{{folder}}/add.so")

def custom_kernel(data):
    c = torch.empty_like(data[0])
    assert library.run(*(ctypes.c_void_p(each.data_ptr()) for each in (*data, c))) == 0
    return c
""")
    assert (record.cases[0].kernels, record.cases[0].outside) == (["add"], [])


def test_cuda_names_are_translated_as_torch_does_for_rocm(judge):
    hip = "#include <cuda_bf16.h>\n__nv_bfloat16 unused;" + ADD + RUN
    check = "cudaError_t status = cudaGetLastError(); TORCH_CHECK(status == cudaSuccess); return c"
    judge.passes(submission(hip.replace("return c", check)))


def test_the_variable_replaces_torchs_architectures_and_a_flag_adds_to_them(judge):
    only_gfx942 = "import os\nos.environ['PYTORCH_ROCM_ARCH'] = 'gfx942'\n"
    for text in (only_gfx942 + submission(), submission(options='extra_cflags=["-mcpu=gfx942"]')):
        (finding,) = judge(text).findings
        assert finding.kind == "launch" and "add was not built for gfx950" in finding.message

    both = 'extra_cuda_cflags=["--offload-arch=gfx942"]'
    record = judge.passes(submission(options=both), timed=True)
    assert record.cases[0].mean_us > 0 and not record.findings
    newer = ADD.replace("b[i]", "b[i] + 0 * __builtin_amdgcn_prng_b32(i)") + RUN
    assert errors(judge(submission(newer, options=both))) == [("compile", judge.line_of("prng"))]


@pytest.mark.parametrize(
    ("before", "options", "standard"),
    [
        ("", 'extra_cflags=["-std=c++20"]', 2017),
        ("", 'extra_cuda_cflags=["-std=c++20"]', 2020),
        ("import os; os.environ['HIPCC_COMPILE_FLAGS_APPEND'] = '-w -std=c++20'\n", "", 2020),
    ],
)
def test_the_standard_is_the_last_that_hipcc_is_given(judge, before, options, standard):
    check = f"static_assert(__cplusplus / 100 == {standard});"
    judge.passes(before + submission(check + ADD + RUN, options=options))


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("void run(int);", "run(int) is declared, but nothing"),
        ("", "use of undeclared identifier 'run'"),
    ],
)
def test_a_function_that_is_not_there_is_a_compile_error(judge, declaration, words):
    text = submission(bind="", options='functions=["run"]')
    record = judge(text.replace('"entry", ""', f'"entry", "{declaration}"'))
    assert errors(record) == [("compile", judge.line_of("module = "))]
    assert words in record.findings[0].message


def test_work_outside_kernels_is_named_and_timed(judge):
    clean = judge.passes(
        submission(body="return module.run(a.view(4, -1).contiguous(), b[:])"), timed=True
    )
    assert (clean.cases[0].outside, clean.cases[0].partial) == ([], False)

    body = """
        sizes = torch.tensor([1, 2]).sum().item()  # on the CPU, so no work for the GPU
        nothing = torch.zeros(4, 64, device="cuda")
        nothing *= 2
        return module.run(a + b, nothing)
    """
    (case,) = judge.passes(submission(body=body), timed=True).cases
    assert case.outside == ["torch.zeros", "torch.mul_", "torch.add"]
    assert not case.partial and case.kernels == ["add"]
