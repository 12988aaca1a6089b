"""The portable primitives, through the pmpp_v2 problems: run on the emulator, compiled by nvcc."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hipsmith.nvidia.tools import Nvcc
from hipsmith.target import ARCHITECTURES
from hipsmith.workspace import Workspace
from support import hipsmith
from workspaces import edit, invoke, source_of

HERE = Path(__file__).with_name("primitives")

# Size, kind of input (see hard_inputs.py), and elements by which the tensors are misaligned.
CASES = {
    "vectoradd": [(0, "drawn", 0), (1, "drawn", 0), (67, "special", 0), (40, "drawn", 3)],
    "grayscale": [(0, "drawn", 0), (1, "drawn", 0), (37, "undefined", 0), (32, "drawn", 1)],
    "vectorsum": [
        *[(0, "drawn", 0), (2, "drawn", 1), (30001, "cancelling", 3)],
        *[(1023, "infinite", 0), (1025, "undefined", 2)],
    ],
    "histogram": [(0, "drawn", 0), (9, "drawn", 3), (40007, "drawn", 5), (20000, "equal", 0)],
    "prefixsum": [(0, "drawn", 0), (1, "drawn", 0), (20001, "drawn", 1), (17000, "undefined", 0)],
    "sort": [
        *[(0, "drawn", 0), (5, "equal", 0), (1025, "outliers", 1), (2000, "bits", 0)],
        *[(700, "sorted", 0), (3001, "reversed", 2), (999, "normal", 3)],
        *[(28673, "special", 1), (29000, "few", 0), (30000, "drawn", 0)],
    ],
}

MISALIGN = """
solve = custom_kernel


def custom_kernel(data):
    offset = int(data[-1].flatten()[:1].sum())
    views = [x.new_empty(offset + x.numel())[offset:].view(x.shape) for x in data]
    for view, x in zip(views[:-1], data):
        view.copy_(x)
    return solve(views)
"""

OTHERS = [
    *[("halve", 5000), ("maximum", 3001), ("total", 9001), ("percents", 3001), ("compose", 9001)],
    *[("ascending", 22000), ("descending", 5000)],
]
TINY = {
    **{"reduce_threads": 256, "reduce_items": 1, "histogram_threads": 256, "copies": 4},
    **{"scan_threads": 64, "scan_items": 1, "sort_threads": 128, "sort_items": 4, "bins": 256},
    **{"tile_threads": 128, "tile_items": 8, "window": 64, "map_in_turn": True},
}


def init(root, name, gpu):
    assert invoke(None, "init", root, "--task", f"{name}_v2", "--gpu", gpu).exit_code == 0
    return Workspace.find(root)


def configure(root, **keys):
    path = root / "leaderboard.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | keys))


def with_hard_inputs(root, name, gpu, cases):
    """A workspace with these cases, and the name of its `tuned` that takes them."""
    init(root, name, gpu)
    others = {"contention": 40} if name == "histogram" else {}
    keys = ("size", "kind", "offset")
    tests = [dict(zip(keys, case, strict=True)) | others for case in cases]
    configure(root, tests=tests, benchmarks=[])
    with (root / "reference.py").open("a") as file:
        file.write((HERE / "hard_inputs.py").read_text())
    (root / "views.py").write_text((root / "submissions/tuned.py").read_text() + MISALIGN)
    return "views.py"


def with_other_types(root, gpu):
    target = init(root, "sort", gpu).architecture
    for name in ("others.cu", "others_glue.py"):
        shutil.copy(HERE / name, root / "kernels")
    shutil.copy(HERE / "others_reference.py", root / "reference.py")
    configure(root, tests=[{"job": job, "size": size} for job, size in OTHERS], benchmarks=[])
    recipe = {"target": target, "fallback": {"template": "others.cu", "parameters": TINY}}
    (root / "submissions/others.yaml").write_text(yaml.safe_dump(recipe))
    return "others"


def assert_passes(root, submission, count):
    done = hipsmith("eval", submission, "--json", cwd=root)
    report = json.loads(done.stdout)
    assert done.returncode == 0, done.stdout
    assert (report["findings"], len(report["cases"])) == ([], count)


@pytest.mark.parametrize("name", CASES)
def test_tuned_is_right_for_inputs_that_the_task_never_draws(tmp_path, name):
    assert_passes(
        tmp_path, with_hard_inputs(tmp_path, name, "MI355X", CASES[name]), len(CASES[name])
    )


def test_the_primitives_take_other_types_and_operators(tmp_path):
    assert_passes(tmp_path, with_other_types(tmp_path, "MI300X"), len(OTHERS))


@pytest.mark.parametrize(
    ("name", "gpu"), [*((name, "H100") for name in CASES), ("prefixsum", "T4")]
)
def test_nvcc_compiles_tuned_without_a_warning_or_a_spill(tmp_path, name, gpu):
    pytest.importorskip("nvidia.cu13")
    text = (init(tmp_path, name, gpu).submissions_dir / "tuned.py").read_text()
    (tmp_path / "tuned.cu").write_text(source_of(text))
    flags = [*re.findall(r'^ +"(-.*)",$', text, re.MULTILINE), "-Xptxas=-warn-spills"]
    done = subprocess.run(
        [Nvcc.find().path, *flags, "-c", "tuned.cu"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_only_a_workspace_for_the_emulator_lacks_the_largest_cases(tmp_path):
    for name in CASES:
        board, emulated = (init(tmp_path / gpu / name, name, gpu) for gpu in ("B200", "MI355X"))
        assert emulated.benchmarks == board.benchmarks[: len(emulated.benchmarks)]
        dimensions = 2 if name in ("vectoradd", "grayscale") else 1
        elements = [each.benchmarks[-1]["size"] ** dimensions for each in (emulated, board)]
        assert 10**6 <= elements[0] <= 10 * 2**20 <= elements[1]


def test_the_sort_has_a_recipe_that_fits_each_gpu(tmp_path):
    for gpu in ARCHITECTURES.values():
        init(tmp_path / gpu.name, "sort", gpu.name)
    edit(tmp_path / "H100/submissions/tuned.yaml", "sm_90", "sm_89")
    refused = invoke(Workspace.find(tmp_path / "H100"), "render", "tuned")
    assert refused.exit_code == 2
    assert "must fit in shared memory" in refused.stderr and "lds_bytes=101376" in refused.stderr
