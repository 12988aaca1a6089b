"""What a call pays for the work of the runtime and of torch, and what makes its time partial."""

import pytest
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.timing import Model
from workspaces import new_workspace

# The case's size picks what the call does besides its one kernel.
SUBMISSION = """\
import ctypes

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r'''
#include <hip/hip_runtime.h>
__global__ void add(const float* x, const float* y, float* out) {
  out[threadIdx.x] = x[threadIdx.x] + y[threadIdx.x];
}
extern "C" void run(const float* x, const float* y, float* out, int size) {
  add<<<1, size>>>(x, y, out);
}
extern "C" void allocate() {
  void* memory;
  (void)hipMalloc(&memory, 256), (void)hipFree(memory);
}
extern "C" void fill(void* memory) { (void)hipMemset(memory, 0, 256); }
'''
library = ctypes.CDLL(
    load_inline("add", "", SOURCE, no_implicit_headers=True, is_python_module=False)
)
library.run.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_int]
library.fill.argtypes = [ctypes.c_void_p]
small = torch.zeros(16, 16, device="cuda")
large = torch.zeros(2048, 2048, dtype=torch.uint8, device="cuda")
WORK = [LAMBDAS]


def custom_kernel(data):
    x, y = data
    WORK[x.numel() - 1]()
    out = torch.empty_like(x)
    library.run(x.data_ptr(), y.data_ptr(), out.data_ptr(), x.numel())
    return out
"""
FREE = ("None", "small.view(-1)[3:].contiguous()", "torch.zeros(4) + 1", "small[:0] + 1")
ONE_LAUNCH = (
    *("library.fill(small.data_ptr())", "small.zero_()", "torch.zeros_like(small)"),
    *("small.to(torch.bfloat16)", "small.T.contiguous()", "small.sum(0)", "small * 2"),
    *("torch.relu(small)", "small.__setitem__(0, 1.0)", "small.copy_(large[0, 0])"),
)
PERMUTED = "small.view(2, 2, 4, 2, 2, 4).permute(0, 5, 3, 1, 4, 2).contiguous()"
UNTIMED = ("small @ small", "small.sort()")
OTHERS = ("library.allocate()", "small.cpu()", "large.clone()", "large.T.contiguous()")
WORK = (*FREE, *ONE_LAUNCH, *UNTIMED, *OTHERS, PERMUTED)
VALUES = Model().values


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    workspace = new_workspace(tmp_path_factory.mktemp("workspace"), "minimal")
    path = workspace.root / "work.py"
    path.write_text(SUBMISSION.replace("LAMBDAS", ", ".join(f"lambda: {each}" for each in WORK)))
    sizes = [{"size": size + 1, "seed": 0} for size in range(len(WORK))]
    with Session(workspace, Options(backend="emu", sanitize=False)) as session:
        (record,) = session.bench([path], sizes)
    assert record.passed, record.findings or record.cannot_judge
    return dict(zip(WORK, record.cases, strict=True))


def cost(cases, work):
    return cases[work].mean_us - cases["None"].mean_us


def test_only_work_that_is_not_simple_makes_a_time_partial(cases):
    assert tuple(work for work, case in cases.items() if case.partial) == UNTIMED


def test_a_simple_operation_is_one_launch(cases):
    launch = VALUES["further_launch_us"] + VALUES["transfer_us"] - VALUES["first_wave_ns"] / 1000
    expected = dict.fromkeys(FREE, 0) | dict.fromkeys(ONE_LAUNCH, launch)
    assert {work: cost(cases, work) for work in expected} == pytest.approx(expected, abs=0.02)


def test_bytes_cost_time_and_a_transpose_more(cases):
    small, large, transposed = (cost(cases, each) for each in ("small * 2", *OTHERS[2:]))
    each_byte = 1 / VALUES["hbm_tb_s"] + 1 / VALUES["write_tb_s"]
    assert large - small == pytest.approx(2**22 * each_byte / 1e6, abs=0.02)
    assert transposed > large + 5
    assert 1 < cost(cases, PERMUTED) - small < 3
    assert cases[PERMUTED].untested == ["torch's permuted copies"]
    assert not cases["small.T.contiguous()"].untested


def test_freeing_memory_and_copying_to_the_host_wait_for_the_gpu(cases):
    expected = 2 * VALUES["allocate_us"] + VALUES["synchronize_us"]
    assert cost(cases, "library.allocate()") == pytest.approx(expected, abs=0.02)
    assert cost(cases, "small.cpu()") > VALUES["synchronize_us"]
    assert cases["library.allocate()"].margin_us >= 2 * VALUES["allocate_us"]  # it is a guess
