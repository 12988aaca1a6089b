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
