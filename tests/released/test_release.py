"""What release 9c70d71 offered and stored still works.

That commit wrote both files beside this one; never edit them. The workspace came from `init`, then
`bench`, `import`, `tune` and `calibrate`. Its leaderboard times are the invented ones of
tests/popcorn/data.
"""

import inspect
import json
import pkgutil
import tarfile
from pathlib import Path

import pytest
from hipsmith.results import read_record, to_json
from hipsmith.timing import load_model
from hipsmith.tune.study import Study
from hipsmith.workspace import Workspace
from released.interface import interface
from results.history import contains
from support import hipsmith
from workspaces import invoke

HERE = Path(__file__).parent
CASE = "m=4,n=2880,k=512"
AITER = """\
import aiter
from aiter import dtypes
from aiter.ops.triton.quant import dynamic_mxfp4_quant
from aiter.utility.fp4_utils import e8m0_shuffle


def custom_kernel(data):
    a, _, _, b, b_scale = data
    a, a_scale = dynamic_mxfp4_quant(a)
    a, a_scale = a.view(dtypes.fp4x2), e8m0_shuffle(a_scale).view(dtypes.fp8_e8m0)
    return aiter.gemm_a4w4(a, b, a_scale, b_scale, dtype=dtypes.bf16, bpreshuffle=True)
"""


@pytest.fixture
def workspace(tmp_path):
    with tarfile.open(HERE / "workspace-9c70d71.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace.find(tmp_path / "workspace")


def test_no_name_argument_or_flag_is_gone():
    now, then = interface(), json.loads((HERE / "interface-9c70d71.json").read_text())
    assert then.keys() - now.keys() == set()
    assert [(name, each) for name in then for each in then[name] if each not in now[name]] == []


def test_no_new_argument_takes_the_position_of_an_old_one():
    then = json.loads((HERE / "interface-9c70d71.json").read_text())
    checked = 0
    for name, parts in then.items():
        value = None if " " in name else pkgutil.resolve_name(name)
        if parts and callable(value) and not parts[0].startswith("."):
            given = inspect.signature(value).parameters.values()
            is_old = [each.name in parts for each in given if each.kind < each.VAR_POSITIONAL]
            assert is_old == sorted(is_old, reverse=True), name
            checked += 1
    assert checked > 30


def test_records_open_whole_and_compare(workspace):
    files = list(workspace.results_dir.glob("*.json"))
    assert len(files) == len(json.loads(invoke(workspace, "results", "--json").stdout)["records"])
    for file in files:
        assert contains(to_json(read_record(file)), json.loads(file.read_text()))
    assert invoke(workspace, "diff", "baseline", "tuned").exit_code == 0


def test_a_study_and_a_calibration_open_whole(workspace):
    study = Study(workspace, workspace.parse_case(CASE))
    assert len(study.read()) == len(study.path.read_text().splitlines()) > 0
    stored = json.loads((workspace.root / ".hipsmith" / "calibration.json").read_text())
    assert load_model(workspace.root).changes == stored["constants"]


def test_its_recipes_render_and_its_templates_and_stand_ins_run(workspace):
    assert invoke(workspace, "render", "--all").exit_code == 0
    (workspace.root / "with_aiter.py").write_text(AITER)
    done = hipsmith("bench", "tuned", "with_aiter.py", "--case", CASE, cwd=workspace.root)
    assert done.returncode == 0, done.stdout + done.stderr
