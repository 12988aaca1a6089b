"""What each release stored still opens.

The commit in an archive's name wrote it; never edit one. Each workspace came from `init`, then
`bench`, `import`, `tune` and `calibrate`. Its leaderboard times are the invented ones of
tests/popcorn/data.
"""

import json
import tarfile
from pathlib import Path

import pytest
from hipsmith.results import read_record, to_json
from hipsmith.timing import load_model
from hipsmith.tune.study import Study
from hipsmith.workspace import Workspace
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


@pytest.fixture(params=["9c70d71", "f262e23"])
def workspace(request, tmp_path):
    with tarfile.open(HERE / f"workspace-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Workspace.find(tmp_path / "workspace")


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
