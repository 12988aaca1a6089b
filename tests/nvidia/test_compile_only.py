"""Verdicts for an NVIDIA board on a machine without a card."""

import pytest
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace
from workspaces import edit, invoke, line_of, new_workspace

CASE = [{"size": 1000, "seed": 1}]

CUDA = '''\
import ctypes, os
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__device__ __forceinline__ void helper() {{
  {helper}
}}
template <int N> __global__ void __launch_bounds__(1024) add(float* x) {{
  __shared__ float tile[N];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  helper();
  {body}
  x[threadIdx.x] += tile[threadIdx.x ^ 1];
}}
extern "C" void run(float* x) {{ add<256><<<1, 256>>>(x); }}
"""
{setup}
path = load_inline("add", "", SOURCE, extra_cuda_cflags={flags},
                   no_implicit_headers=True, is_python_module=False)
library = ctypes.CDLL(path)

def custom_kernel(data):
    library.run(ctypes.c_void_p(data[0].data_ptr()))
    {ending}
'''
WGMMA = 'asm volatile("wgmma.fence.sync.aligned;");'

TRITON = """\
import torch, triton
import triton.language as tl

@triton.autotune([triton.Config({{"BLOCK": size}}) for size in {sizes}], key=[])
@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)

def custom_kernel(data):
    x, y = data
    assert x.is_cuda and torch.cuda.get_device_capability() == (9, 0)
    out = torch.empty(len(x), device=x.device)
    add[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, y, out, len(x))
    return out
"""


def cuda(helper="", body="", setup="", flags=(), ending="return data[0]"):
    return CUDA.format(helper=helper, body=body, setup=setup, flags=list(flags), ending=ending)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = new_workspace(tmp_path_factory.mktemp("h100"), "minimal").root
    edit(root / "leaderboard.yaml", "gpu: MI355X", "gpu: H100")
    return Workspace.find(root)


@pytest.fixture(scope="module")
def evaluate(workspace):
    def evaluate(text):
        evaluate.path.write_text(text)
        return session.evaluate(evaluate.path, CASE)

    evaluate.path = workspace.submissions_dir / "file.py"
    with Session(workspace, Options(backend="compile")) as session:
        yield evaluate


def test_a_clean_build_is_no_pass_and_shows_what_each_kernel_needs(evaluate):
    spilling = """float v[96];
  for (int i = 0; i < 96; ++i) v[i] = ((volatile float*)x)[i];
  for (int i = 0; i < 96; ++i) ((volatile float*)x)[i] = v[95 - i];"""
    (plain,), record = evaluate(cuda()).compiled, evaluate(cuda(body=spilling))
    assert (record.exit_code, record.only_compiled, record.findings) == (3, True, [])
    assert (plain.name, plain.shared, plain.spill_stores) == ("add<256>", 1024, 0)
    assert plain.registers < record.compiled[0].registers <= 64
    assert record.compiled[0].spill_stores > 0


@pytest.mark.parametrize(
    ("parts", "words", "place"),
    [
        ({"body": "undeclared = 1;"}, "is undefined", "undeclared"),
        ({"helper": WGMMA}, "wgmma.fence", "wgmma"),  # torch builds for sm_90, not sm_90a
        ({"body": "__shared__ int big[99999]; x[0] = big[int(x[1])]++;"}, "shared data", "path ="),
        ({"flags": ["-arch=sm_100a"]}, "H100 cannot load", "path ="),
        ({"flags": ["--no-such-flag"]}, "Unknown option", "path ="),
        ({"body": 'printf("Out of memory", undeclared);'}, "is undefined", "undeclared"),
        ({"setup": "load_inline('a', '', cuda_source='')"}, "'cuda_source'", "cuda_source"),
        ({"ending": "return misspelt"}, "NameError", "misspelt"),
    ],
)
def test_what_would_fail_on_the_card_fails_at_its_line(evaluate, parts, words, place):
    record = evaluate(cuda(**parts))
    (finding,) = record.findings
    assert record.exit_code == 1 and words in finding.message
    assert (finding.file, finding.line) == (str(evaluate.path), line_of(evaluate.path, place))


@pytest.mark.parametrize(
    "parts",
    [
        {"helper": WGMMA, "setup": 'os.environ["TORCH_CUDA_ARCH_LIST"] = "9.0a"'},
        {"flags": ["-arch=sm_80"]},  # the driver compiles its PTX
        {"ending": "assert data[0][40] == 1"},
        {"setup": "try: import absent\nexcept ImportError: pass", "ending": "return absent.x"},
        {"helper": 'asm volatile("griddepcontrol.wait;");', "flags": ["-I/absent/research"]},
    ],
)
def test_what_may_work_on_the_card_does_not_fail(evaluate, parts):
    record = evaluate(cuda(**parts))
    assert record.only_compiled and record.compiled, (record.findings, record.cannot_judge)


def test_operators_can_be_looked_up_while_the_file_is_imported(evaluate):
    text = cuda(body="// TORCH_LIBRARY(own, m)", ending="run(data[0])")
    record = evaluate(text + "run = torch.ops.own.run.default")
    assert record.only_compiled and not record.findings, record.cannot_judge


def test_an_exception_that_no_missing_value_explains_is_shown(evaluate):
    (finding,) = evaluate("def custom_kernel(data):\n    x, y, z = data").findings
    assert (finding.severity, finding.line) == ("warning", 2) and "unpack" in finding.message
    assert not evaluate("def custom_kernel(data): data[0].sum().item()").findings


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({"helper": "}\n#include <cutlass/absent.h>\nvoid f() {"}, "cutlass/absent.h"),
        ({"setup": "import absent"}, "absent"),
    ],
)
def test_what_this_machine_lacks_is_named(evaluate, parts, name):
    record = evaluate(cuda(**parts))
    assert (record.exit_code, record.only_compiled) == (3, False) and name in record.cannot_judge


def test_triton_compiles_every_configuration_and_fails_at_its_line(evaluate):
    record = evaluate(TRITON.format(sizes=[128, 256]))
    assert record.only_compiled and not record.findings, (record.findings, record.cannot_judge)
    assert [each.name for each in record.compiled] == [
        f"add<BLOCK={size}, num_warps=4>" for size in (128, 256)
    ]
    assert all(each.registers > 4 for each in record.compiled)
    (finding,) = evaluate(TRITON.format(sizes=[100])).findings
    assert "power of 2" in finding.message and finding.line == line_of(evaluate.path, "arange")


def test_a_recipe_is_compiled_and_submit_goes_ahead(workspace):
    edit(workspace.root / "kernels/add.hip", "target: gfx950\n", "")
    edit(workspace.root / "kernels/add.hip", "#include <hip/hip_runtime.h>", "")
    edit(workspace.submissions_dir / "baseline.yaml", "gfx950", "sm_90")
    flags = ["--mode", "test", "--dry-run", "--backend", "compile"]
    result = invoke(workspace, "submit", "baseline", *flags)
    assert result.exit_code == 0 and "--gpu H100" in result.stdout
    assert "compiled, not run" in result.stderr and "unchecked" in result.stderr

    edit(workspace.root / "kernels/add.hip", "p.total[i] =", "p.sum[i] =")
    result = invoke(workspace, "submit", "baseline", *flags)
    line = line_of(workspace.root / "kernels/add.hip", "p.sum")
    assert result.exit_code == 1 and f"kernels/add.hip:{line}: error" in result.stdout


def test_an_extension_builds_against_torchs_headers_and_has_only_its_functions(evaluate):
    record = evaluate('''\
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <ATen/cuda/CUDAContext.h>
__global__ void clear(float* x) { x[threadIdx.x] = 0; }
void run(torch::Tensor x) {
  clear<<<at::cuda::getCurrentDeviceProperties()->multiProcessorCount, 32>>>(x.data_ptr<float>());
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}
"""
module = load_inline("clear", "void run(torch::Tensor);", SOURCE, functions=["run"])

def custom_kernel(data):
    module.run(data[0])
    module.walk(data[0])
''')
    assert [each.name for each in record.compiled] == ["clear"], record.cannot_judge
    (finding,) = record.findings
    assert (record.exit_code, finding.line) == (1, line_of(evaluate.path, "walk"))


def test_an_edit_to_a_header_is_seen_and_the_files_standard_is_kept(evaluate, tmp_path):
    header = tmp_path / "check.h"
    helper = f'#define NAME "{header}"\n#include NAME\nstatic_assert(__cplusplus / 100 == YEAR);'
    text = cuda(helper=helper, flags=["-std=c++17"])
    for year, code in ((2017, 0), (2020, 1)):
        header.write_text(f"#define YEAR {year}")
        assert (evaluate(text).exit_code == 1) == code
