import pytest
from hipsmith.target import TARGETS, find_target
from run import toy
from support import hipsmith


@pytest.mark.parametrize(
    ("board", "name"),
    [
        ("MI355X", "MI355X"),
        ("mi355x", "MI355X"),
        ("MI300", "MI300X"),
        ("MI300x8", "MI300X"),
        ("B200_Nebius", "B200"),
        ("NVIDIA", "B200"),
        ("L4", "L4"),
        ("L40S", None),
        ("TPU", None),
    ],
)
def test_a_boards_name_finds_its_gpu(board, name):
    assert getattr(find_target(board), "name", None) == name


def test_no_gpu_takes_the_name_of_another():
    assert [find_target(each.name) for each in TARGETS] == list(TARGETS)


@pytest.mark.parametrize("gpu", ["B200", "TPU"])
def test_a_board_that_the_emulator_lacks_is_not_judged_on_another_gpu(tmp_path, gpu):
    toy.make_workspace(tmp_path)
    (tmp_path / "leaderboard.yaml").write_text(toy.CONFIG.replace("MI355X", gpu))
    toy.write(tmp_path, toy.RIGHT)
    done = hipsmith("eval", "entry.py", "--backend", "emu", "--json", cwd=tmp_path)
    assert done.returncode == 3
    assert gpu in toy.report(done)["cannot_judge"]


ADD_IN_FP8 = '''
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void add(const float* a, const float* b, float* c) {
  const float one = __builtin_amdgcn_cvt_f32_fp8(0x40, 0);  // 1 as FNUZ, and 2 as OCP
  c[threadIdx.x] = a[threadIdx.x] + one * b[threadIdx.x];
}
void run(torch::Tensor a, torch::Tensor b, torch::Tensor c) {
  add<<<1, a.numel()>>>(a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>());
}
"""
DECLARATION = "void run(torch::Tensor, torch::Tensor, torch::Tensor);"
module = load_inline("add", DECLARATION, SOURCE, functions=["run"])


def custom_kernel(data):
    out = torch.empty_like(data[0])
    module.run(*data, out)
    return out
'''


def test_an_mi300x_board_gets_its_own_verdict_and_no_time(tmp_path):
    toy.make_workspace(tmp_path)
    toy.write(tmp_path, ADD_IN_FP8)
    command = "bench", "entry.py", "--backend", "emu", "--case", "rows=3,columns=8", "--json"
    assert hipsmith(*command, cwd=tmp_path).returncode == 1
    (tmp_path / "leaderboard.yaml").write_text(toy.CONFIG.replace("MI355X", "MI300"))
    record = toy.report(hipsmith(*command, cwd=tmp_path))
    assert (record["passed"], record["device"]) == (True, "emulated MI300X")
    assert record["geomean_us"] is None
    assert any("no data for the MI300X" in each["message"] for each in record["findings"])
