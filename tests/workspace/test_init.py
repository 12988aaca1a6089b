"""`hipsmith init`."""

import json

import pytest
from hipsmith.starters import STARTERS
from hipsmith.workspace import Tolerance, Workspace
from support import hipsmith
from workspaces import edit, invoke

# A problem laid out as gpu-mode/reference-kernels lays them out.
PROBLEM = {
    "spring.yaml": """
name: Spring
problems:
  - {directory: spring/other, name: other, gpus: [H100]}
  - {directory: spring/double, name: amd-double, deadline: "2030-01-02 7:59", gpus: [H100, MI355X]}
""",
    "spring/utils.py": """
def make_match_reference(reference, rtol, atol):
    return lambda data, output: (output.allclose(reference(data), rtol, atol), "")
""",
    "spring/double/task.yml": """
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
lang: "py"
config: {main: eval.py}
templates: {Python: template.py}
tests: [{"size": 5, "negate": true, "seed": 1}]
benchmarks: [{"size": 50, "negate": false, "seed": 2}]
test_timeout: 99
""",
    "spring/double/reference.py": """
import torch
from utils import make_match_reference

def generate_input(size, negate, seed):
    generator = torch.Generator(device="cuda").manual_seed(seed)
    x = torch.randn(size, device="cuda", generator=generator)
    return -x if negate else x, torch.zeros(size, device="cuda")

def ref_kernel(data):
    x, y = data
    y[...] = 2 * x
    return y

check_implementation = make_match_reference(ref_kernel, rtol=2e-02, atol=1e-05)
""",
    "spring/double/template.py": """
import torch

def custom_kernel(data):
    x, y = data
    return torch.add(x, x, out=y)
""",
}


@pytest.fixture
def task(tmp_path):
    for name, text in PROBLEM.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path / "spring/double/task.yml"


def test_an_adopted_problem_is_described_and_runs(task, tmp_path):
    assert invoke(None, "init", tmp_path / "new", "--from", task).exit_code == 0
    workspace = Workspace.find(tmp_path / "new")
    assert (workspace.name, workspace.gpu, workspace.deadline.year) == (
        "amd-double",
        "MI355X",
        2030,
    )
    assert (workspace.input_names, workspace.outputs) == (("x", "y"), (1,))
    assert (workspace.tolerance, workspace.test_timeout) == (Tolerance(0.02, 1e-5), 99)
    report = json.loads(
        hipsmith("eval", "template", "--backend", "emu", "--json", cwd=workspace.root).stdout
    )
    assert (report["passed"], report["findings"], len(report["cases"])) == (True, [], 2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"name": "utils.py"', '"name": "../utils.py"', "plain file name"),
        ('"../utils.py"', '"../absent.py"', "cannot be read"),
        ('lang: "py"', 'lang: "cu"', "lang is py"),
        ("test_timeout: 99", "test_timeout: soon", "whole number"),
    ],
)
def test_a_problem_that_cannot_be_adopted_leaves_nothing(task, tmp_path, old, new, words):
    edit(task, old, new)
    result = invoke(None, "init", tmp_path / "new", "--from", task)
    assert (result.exit_code, words in result.stderr) == (2, True)
    assert not (tmp_path / "new").exists()


def test_init_replaces_nothing(tmp_path):
    (tmp_path / "reference.py").write_text("mine")
    assert invoke(None, "init", tmp_path).exit_code == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("reference.py", "mine")
    ]


def test_init_answers_in_json_and_leaves_notes_for_an_agent_unless_there_are_some(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "AGENTS.md").write_text("mine")
    new, kept = (
        json.loads(invoke(None, "init", tmp_path / name, "--task", "minimal", "--json").stdout)
        for name in ("new", "kept")
    )
    assert (new["leaderboard"], new["submissions"]) == ("vector-add", ["baseline"])
    assert set(new["files"]) - set(kept["files"]) == {"AGENTS.md"}
    assert "`vector-add`" in (tmp_path / "new" / "AGENTS.md").read_text()
    assert (tmp_path / "kept" / "AGENTS.md").read_text() == "mine"


@pytest.mark.parametrize("name", STARTERS)
def test_a_built_in_problem_is_a_whole_workspace_with_only_its_own_templates(tmp_path, name):
    made = json.loads(invoke(None, "init", tmp_path, "--task", name.upper(), "--json").stdout)
    workspace = Workspace.find(tmp_path)
    assert invoke(workspace, "render", "--all", "--check").exit_code == 0
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink()]
    recipes = "".join(path.read_text() for path in workspace.submissions_dir.glob("*.yaml"))
    templates = [file for file in made["files"] if file.endswith((".hip", ".cu"))]
    assert templates and all(file in recipes for file in templates)
    assert (tmp_path / "stand_ins/aiter").is_dir() == name.startswith("amd-")


def test_gpu_keeps_the_recipes_that_suit_the_card(tmp_path):
    made = json.loads(invoke(None, "init", tmp_path / "a", "--gpu", "h200", "--json").stdout)
    assert (made["gpu"], made["submissions"]) == ("H200", ["hopper"])
    assert "#!POPCORN gpu H200" in (tmp_path / "a/submissions/hopper.py").read_text()
    for gpu, words in (("T4", "has kernels for MI355X"), ("H1O0", "did you mean H100")):
        result = invoke(None, "init", tmp_path / "b", "--gpu", gpu)
        assert (result.exit_code, words in result.stderr) == (2, True)
    assert not (tmp_path / "b").exists()


def test_adopting_a_built_in_problem_gives_its_kernels(task, tmp_path):
    invoke(None, "init", tmp_path / "built-in", "--task", "amd-moe-mxfp4")
    invoke(None, "init", tmp_path / "adopted", "--from", task, "--name", "amd-moe-mxfp4")
    for name in ("kernels/moe/glue.py", "submissions/baseline.py"):
        built_in, adopted = (tmp_path / each / name for each in ("built-in", "adopted"))
        assert built_in.read_text() == adopted.read_text()


def test_a_built_in_problem_with_no_baseline_also_gets_one_to_start_from(task, tmp_path):
    result = invoke(None, "init", tmp_path / "sort", "--from", task, "--name", "sort_v2", "--json")
    assert {"baseline", "tuned"} <= set(json.loads(result.stdout)["submissions"])
