import json

import numpy as np
import pytest
import torch
from hipsmith import Options, Probe, Session, SubmissionError, UsageError, Workspace
from hipsmith.debugger.formats import decode
from host import triton_texts
from run import toy
from support import ROOT, hipsmith
from workspaces import line_of

SOURCE = '''
import torch
from torch.utils.cpp_extension import load_inline

module = load_inline("sums", "void run(torch::Tensor a, torch::Tensor c);", """
using halves = __bf16 __attribute__((ext_vector_type(8)));
using floats = float __attribute__((ext_vector_type(16)));
__global__ void kernel(const float* a, float* c, int turns) {
  __shared__ float lds[128];
  float x = a[blockIdx.x * 128 + threadIdx.x];
  for (int turn = 0; turn < turns; ++turn) {
    x = x * x;
  }
  lds[threadIdx.x] = threadIdx.x;
  __syncthreads();
  // nothing
  halves left, right;
  for (int i = 0; i < 8; ++i) left[i] = threadIdx.x % 32, right[i] = threadIdx.x % 64 / 32 * 8 + i;
  floats sum = __builtin_amdgcn_mfma_f32_32x32x16_bf16(left, right, floats{} + x, 0, 0, 0);
  c[blockIdx.x * 128 + threadIdx.x] = sum[5] + lds[127 - threadIdx.x];
}
void run(torch::Tensor a, torch::Tensor c) {
  kernel<<<2, 128>>>(a.data_ptr<float>(), c.data_ptr<float>(), 3);
}""", functions=["run"], extra_cuda_cflags=["-fno-unroll-loops"])

def custom_kernel(data):
    module.run(data[0], c := torch.empty_like(data[0]))
    return c
'''
CASE = {"rows": 4, "columns": 64, "seed": 2}
A = torch.randn(4, 64, generator=torch.Generator().manual_seed(2))


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    root = toy.make_workspace(tmp_path_factory.mktemp("debug"))
    with Session(Workspace.find(root), Options(backend="emu")) as session:
        yield session


def debug(session, words, source=SOURCE, **chosen):
    path = toy.write(session.workspace.root, source)
    return session.debug(path, Probe(path.name, toy.line_of(path, words), **chosen), CASE)


def assert_multiplies(matrices):
    a, b, c, d = (np.array(matrices[name]) for name in "abcd")
    if matrices["a_scales"]:
        a, b = (
            x * 2.0 ** np.repeat(matrices[f"{n}_scales"], 32, 1) for x, n in ((a, "a"), (b, "b"))
        )
    assert a.any() and b.any() and np.allclose(d, c + a @ b.T)


def test_the_chosen_workgroup_wave_and_pass_of_a_wrong_kernel(session):
    snapshot = debug(session, "x * x", workgroup=(1, 0, 0), wave=1, pass_number=1, match="v_mul")
    assert (snapshot.workgroup, snapshot.wave, snapshot.passes) == ((1, 0, 0), 1, 3)
    read, _, written = snapshot.instructions[0].operands
    assert (read.format, read.lanes) == ("f32", (A[3] * A[3])[:, None].tolist())
    assert written.lanes == (A[3] * A[3]).square()[:, None].tolist()


def test_a_store_shows_its_addresses_and_lds(session):
    snapshot = debug(session, "= threadIdx.x;", wave=1, match="ds_", format="f32", lds=(256, 272))
    (store,) = snapshot.instructions
    assert [each.format for each in store.operands] == ["hex", "f32"]
    assert (store.accesses[0].memory, store.accesses[0].offsets) == ("LDS", [*range(256, 512, 4)])
    assert (snapshot.lds.size, snapshot.lds.values) == (512, [64, 65, 66, 67])


def test_a_dense_mfma_appears_as_matrices(session):
    matrices = debug(session, "mfma", match="v_mfma").instructions[0].matrices
    assert (matrices.a[7], matrices.b[7]) == ([7] * 16, [*range(16)])
    assert_multiplies(vars(matrices))


def test_a_line_of_triton(session):
    source = triton_texts.add()
    snapshot = debug(session, "total = ", source, workgroup=(2, 0, 0), match="v_add_f32")
    assert A[2][:, None].tolist() in [each.lanes for each in snapshot.instructions[0].operands]


@pytest.mark.parametrize(
    ("words", "chosen", "message"),
    [
        ("// nothing", {}, "the nearest lines that have any"),
        ("x * x", {"pass_number": 3, "match": "v_mul"}, "numbered 0 to 2"),
        ("x * x", {"workgroup": (0, 1, 0)}, r"a grid of \(2, 1, 1\), with waves 0 to 1"),
        ("x * x", {"launch": 1}, "launches 1 kernel"),
        ("x * x", {"wave": -1}, "count from 0"),
    ],
)
def test_a_probe_that_meets_nothing_says_why(session, words, chosen, message):
    with pytest.raises(UsageError, match=message):
        debug(session, words, **chosen)


def test_a_submission_that_raises_is_reported(session):
    with pytest.raises(SubmissionError, match="ZeroDivisionError"):
        debug(session, "return", "def custom_kernel(data):\n    return 1 / 0\n")


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [("fp8", torch.float8_e4m3fn), ("bf8", torch.float8_e5m2), ("bf16", torch.bfloat16)],
)
def test_formats_decode_as_torch_does(kind, dtype):
    codes = torch.arange(256, dtype=torch.uint8)
    decoded = decode(codes.numpy().view(np.uint32)[None], kind)[0]
    assert np.array_equal(decoded, codes.view(dtype).double(), equal_nan=True)


def test_the_command_shows_a_scaled_mfma_of_a_template():
    line = line_of(ROOT / "kernels/gfx950/operands.h", "sums.add(")
    arguments = ("debug", "baseline", "--at", f"operands.h:{line}", "--match", "v_mfma")
    arguments += ("--case", "m=16,n=64,k=512", "--workgroup", "2", "--wave", "3")
    (executed,) = json.loads(hipsmith(*arguments, "--json").stdout)["instructions"]
    assert_multiplies(executed["matrices"])
    text = hipsmith(*arguments, "--lanes", "18:19", "--lds").stdout
    row = next(each for each in text.splitlines() if "2^" in each).split()
    assert row[:2] == ["2:", f"2^{executed['matrices']['a_scales'][2][1]}"]
    assert list(map(float, row[2:])) == executed["matrices"]["a"][2][32:64]
    assert "workgroup (2, 0, 0), wave 3" in text and "LDS[0:1024]" in text
