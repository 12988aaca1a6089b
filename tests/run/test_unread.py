"""A file that a loose check passes is warned if it leaves out input that matters."""

import pytest
from hipsmith import Options, Session, Workspace
from run import toy

# The mean of a table's rows, but for the last eight. The table comes in two formats.
REFERENCE = """
import torch

def generate_input(rows, columns, seed):
    table = torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed)).cuda() + 1
    return {"wide": table, "narrow": table.to(torch.float8_e5m2)}, torch.tensor([rows - 8]).cuda()

def ref_kernel(data):
    return data[0]["narrow"][: int(data[1])].float().mean(0)

def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), 0.5, 0.5), ""
"""
KERNEL = '''
import torch
from torch.utils.cpp_extension import load_inline

module = load_inline("mean", "void mean(torch::Tensor, torch::Tensor, int);", """
__global__ void kernel(const float* table, float* out, int rows) {
  float sum = 0;
  for (int row = 0; row < rows; ++row) sum += table[128 * row + threadIdx.x];
  out[threadIdx.x] = 1.02f * sum / rows;
}
void mean(torch::Tensor table, torch::Tensor out, int rows) {
  kernel<<<1, 128>>>(table.data_ptr<float>(), out.data_ptr<float>(), rows);
}""", functions=["mean"])

def custom_kernel(data):
    module.mean(data[0]["wide"], out := torch.empty(128, device="cuda"), ROWS)
    return out
'''


def in_torch(expression):
    return f"import torch\ndef custom_kernel(data):\n    a = data[0]\n    return {expression}\n"


FILES = {
    "one format, less the rows that do not count": (KERNEL.replace("ROWS", "56"), None),
    "a loop that ends early": (KERNEL.replace("ROWS", "48"), "25% of a (rows 48-63)"),
    "each half from another format": (
        in_torch("torch.cat([a['wide'][:28], a['narrow'][28:56].float()]).mean(0) * 1.02"),
        None,
    ),
    "every other row": (in_torch("a['wide'][:56:2].mean(0)"), "56% of a (rows 1, 3, 5, ...)"),
    "some columns": (
        in_torch("torch.nn.functional.pad(a['wide'][:, :112].mean(0), (0, 16), value=1)"),
        "12% of a (a part of its rows)",
    ),
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = toy.make_workspace(tmp_path_factory.mktemp("unread"))
    toy.write(folder, toy.CONFIG.replace("0.01", "0.5"), "leaderboard.yaml")
    toy.write(folder, REFERENCE, "reference.py")
    with Session(Workspace.find(folder), Options(backend="emu")) as session:
        yield session


@pytest.mark.parametrize("name", FILES)
def test_only_input_that_matters_counts(session, name):
    text, unread = FILES[name]
    case = {"rows": 64, "columns": 128, "seed": 0}
    record = session.evaluate(toy.write(session.workspace.root, text), [case])
    assert record.passed and record.cases[0].relative_error > 0.01
    messages = [each.message for each in record.findings if each.kind == "incomplete"]
    assert [f"never reads {unread}," in each for each in messages] == [True] * bool(unread), (
        messages
    )
