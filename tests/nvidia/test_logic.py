"""An NVIDIA board's file on the emulator, and its SASS, on a machine without a card."""

import json

import pytest
from click.testing import CliRunner
from hipsmith.cli import main
from hipsmith.results import CaseResult, Record, Source
from hipsmith.run.backends import selection
from hipsmith.run.card_profile import CardProfile
from hipsmith.run.process.pool import keep_warm
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace
from workspaces import edit, invoke, line_of, new_workspace

# It adds two vectors, by way of each kind of exchange among the 32 lanes of a warp.
CUDA = '''\
import ctypes
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#if defined(__HIP__)
#include <hip/hip_bf16.h>
#else
#include <cuda_bf16.h>
#endif
namespace cg = cooperative_groups;

__device__ bool is_a_warp_of_32(int t) {
  const int lane = t % warpSize, first = t - lane, total = 32 * first + 496;
  int sum = t;
  for (int by = warpSize / 2; by > 0; by /= 2) sum += __shfl_down_sync(0xffffffff, sum, by);
  int right = __shfl_sync(0xffffffff, sum, 0) == total;
  right &= __shfl_up_sync(~0u, t, 1) == max(t - 1, first);
  right &= __shfl_xor_sync(~0u, t, 17) == (t ^ 17);
  right &= __shfl_sync(~0u, t, 9, 8) == t / 8 * 8 + 1;
  right &= __ballot_sync(~0u, lane == t / 32) == 1u << t / 32;
  right &= __any_sync(~0u, t == 40) == (first == 32);
  right &= __all_sync(~0u, t != 40) == (first != 32);
  right &= __match_any_sync(~0u, lane / 16) == 0xffffu << lane / 16 * 16;
  right &= __reduce_add_sync(~0u, t) == total;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  right &= cg::reduce(warp, t, cg::plus<int>()) == total;
  if (lane < 3) right &= __reduce_max_sync(7, t) == first + 2;
  __syncwarp();
#if __CUDA_ARCH__ == 900
  return right && __bfloat162float(__float2bfloat16_rn(SCALE)) == 2;
#else
  return false;
#endif
}

__global__ void __launch_bounds__(256, 2) add(const float* x, const float* y, float* out, int n) {
  __shared__ float tile[256];
  const int t = threadIdx.x, i = blockIdx.x * 256 + t, mirrored = i ^ 255;
  tile[t] = mirrored < n ? __ldcs(x + mirrored) : 0;
  __syncthreads();
  const float sum = tile[255 - t] + __ldcg(y + min(i, n - 1u));
  const bool right = is_a_warp_of_32(t);
  if (i < n) out[i] = right ? sum : 1e9f;
}
extern "C" void run(float* x, float* y, float* out, int n) {
  cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024);
  add<<<(n + 255) >> 8, 256>>>(x, y, out, n);
}
"""
assert torch.cuda.get_device_capability() == (9, 0) and not torch.version.hip
flags = ["-DSCALE=2.f", "--use_fast_math", "-Xptxas", "-O3", "-gencode=arch=compute_90,code=sm_90"]
library = ctypes.CDLL(load_inline("add", "", SOURCE, extra_cuda_cflags=flags,
                                  no_implicit_headers=True, is_python_module=False))

def custom_kernel(data):
    out = torch.empty_like(data[0])
    library.run(*(ctypes.c_void_p(each.data_ptr()) for each in (*data, out)), len(out))
    return out
'''

TRITON = """\
import torch, triton
import triton.language as tl

@triton.jit
def add(x, y, out, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n))

def custom_kernel(data):
    out = torch.empty_like(data[0])
    add[(triton.cdiv(len(out), 256),)](*data, out, len(out))
    return out
"""


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = new_workspace(tmp_path_factory.mktemp("h100"), "minimal")
    edit(workspace.root / "leaderboard.yaml", "gpu: MI355X", "gpu: H100")
    with keep_warm():
        yield workspace


@pytest.fixture
def run(workspace, monkeypatch):
    monkeypatch.setattr(selection, "may_have_gpu", lambda: False)

    def run(text, *command):
        run.path.write_text(text)
        return invoke(workspace, *command, str(run.path), "--case", "size=1000")

    run.path = workspace.submissions_dir / "file.py"
    return run


def test_right_logic_is_still_no_pass_and_has_sass(run):
    report = json.loads(run(CUDA, "eval", "--json", "--strict").stdout)
    assert report["findings"] == [] and report["logic"]["stopped"] is None
    assert [(each["clean"], each["kernels"]) for each in report["logic"]["cases"]] == [
        (True, ["add"])
    ]
    assert report["only_compiled"] and [case["passed"] for case in report["cases"]] == [None]
    assert "proves nothing about" in report["logic"]["unproven"]

    result = run(CUDA, "profile", "--asm")
    barrier = result.stdout.partition(f":{line_of(run.path, '__syncthreads')}  __syncthreads();\n")
    assert result.exit_code == 3 and "BAR.SYNC" in barrier[2] and "BAR.SYNC" not in barrier[0]
    assert "registers" in result.stdout and "µs" not in result.stdout


def test_a_measured_profile_gets_sass_and_outlasts_a_build_that_fails(run, monkeypatch):
    def measure(session, paths, cases):
        session.profiles = [CardProfile([], limit_gb_s=1.0, tensor_bytes=0)]
        return [
            Record(
                Source("file"), "gpu", "measured", cases=[CaseResult(cases[0], True, mean_us=7.0)]
            )
        ]

    monkeypatch.setattr(Session, "bench", measure)
    for text, words in ((CUDA, "BAR.SYNC"), ("import absent_here", "SASS is missing")):
        result = run(text, "profile", "--asm")
        assert result.exit_code == 0 and "7.00 µs" in result.stdout and words in result.stdout


def test_a_deleted_barrier_is_a_warning_at_its_line_and_fails_only_strictly(run):
    text = CUDA.replace("  __syncthreads();\n", "")
    result = run(text, "eval")
    assert result.exit_code == 3 and "the emulator found a fault" in result.stdout
    assert f"file.py:{line_of(run.path, 'tile[255 - t]')}: warning" in result.stdout
    assert "[race]" in result.stdout and "LDS" not in result.stdout and "ds_" not in result.stdout
    assert run(text, "eval", "--strict").exit_code == 1


def test_a_portable_recipe_runs_its_hip_branches(tmp_path, run):
    CliRunner().invoke(main, ["init", str(tmp_path / "sum"), "--task=vectorsum_v2", "--gpu=H100"])
    result = invoke(
        Workspace.find(tmp_path / "sum"), "eval", "tuned", "--case", "size=1023", "--json"
    )
    logic = json.loads(result.stdout)["logic"]
    assert [case["clean"] for case in logic["cases"]] == [True] and "HIP" in logic["unproven"]

    # What a race reads passes through memory from cudaMalloc, which is not to blame.
    text = (tmp_path / "sum/submissions/tuned.py").read_text()
    (file := tmp_path / "sum/submissions/file.py").write_text(text.replace("__syncthreads();", ""))
    result = invoke(Workspace.find(tmp_path / "sum"), "eval", str(file), "--case", "size=100000")
    assert "[race]" in result.stdout and "[uninitialized]" not in result.stdout


def test_triton_and_torch_run_too(run):
    report = json.loads(run(TRITON, "eval", "--json").stdout)
    store = line_of(run.path, "tl.store")
    assert [(each["kind"], each["line"]) for each in report["findings"]] == [
        ("out-of-bounds", store)
    ]
    (kernel,) = json.loads(run(TRITON, "profile", "--asm", "--json").stdout)["compiled"]
    assert {each["line"] for each in kernel["sass"] if "STG" in each["text"]} == {store}

    clustered = json.loads(
        run(TRITON.replace("len(out))", "len(out), num_ctas=2)"), "eval", "--json").stdout
    )
    assert clustered["findings"] == [] and "num_ctas" in clustered["logic"]["stopped"]

    result = run("def custom_kernel(data): return data[0] - data[1]", "eval")
    assert result.exit_code == 3 and "FAULT" in result.stdout and "[mismatch" in result.stdout


@pytest.mark.parametrize(
    ("statement", "reason"),
    [('asm volatile("bar.sync 0;");', "inline PTX"), ("x += __isShared(x);", "__isShared")],
)
def test_a_file_that_only_a_card_can_run_says_why_and_does_not_fail(run, statement, reason):
    result = run(CUDA.replace("__syncthreads();", statement), "eval", "--strict")
    assert result.exit_code == 3 and "Its logic was not run" in result.stdout
    assert reason in result.stdout and "warning" not in result.stdout
