"""`hipsmith init --from` on a problem with the awkward traits of the official ones."""

import ast
import dataclasses
import json

import pytest
from hipsmith.adopt import adopt_task
from hipsmith.adopt.evaluator import read_evaluator
from hipsmith.popcorn.rows import parse_spec
from hipsmith.results import CaseResult, Record, Source, from_json, shape_of, to_json
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.starters import create_workspace
from hipsmith.workspace import Workspace, format_case
from hipsmith.workspace.cases import parse_case
from hypothesis import given, settings
from hypothesis import strategies as st
from workspaces import invoke

TASK = """
files:
  - {name: submission.py, source: "@SUBMISSION@"}
  - {name: reference.py, source: reference.py}
  - {name: eval.py, source: eval.py}
config: {main: eval.py}
validation: {script: validate.py}
prize: a mug
ranking_by: mean
tests: [{rows: 3, widths: [2, 4], seed: 1}]
benchmarks:
  - {rows: 300, widths: [8, 8], seed: 2}
  - {rows: 100000000000, widths: [8, 8], seed: 3}
"""
REFERENCE = """
import torch

def generate_input(rows, widths, seed):
    assert isinstance(widths, tuple)
    generator = torch.Generator(device="cuda").manual_seed(seed)
    x = torch.empty(rows, sum(widths), device="cuda").uniform_(generator=generator)
    return x, {"gain": torch.rand(1, device="cuda")}, torch.empty(rows, device="cuda")

def ref_kernel(data):
    x, weights, sums = data
    return x.sum(1) * weights["gain"], x.amax(1).half()

def check_implementation(data, output):
    return all(map(torch.equal, output, ref_kernel(data))), ""
"""
EVALUATOR = """
from tools import wipe as clear_cache
ITERATIONS = 50
INPUT_BYTES = 512 * 1024 * 1024

def _run_single_benchmark(test, recheck, repeats, limit):
    test.args["seed"] += 42
    custom_kernel(_clone_data(data))
    clear_cache()
    outputs = [custom_kernel(data) for data in data_list]
    times.append(start.elapsed_time(end))
    done = stats.err / stats.mean < 0.01

def run_benchmarking(tests):
    run_single_benchmark(tests[0], False, 20, 1e8)
    run_single_benchmark(tests[0], False, 200, 10e9)

def main():
    run_single_benchmark(tests[0], True, 70, 3e9)
"""
TOOLS = "def wipe(): torch.empty((32, 1024, 1024), dtype=torch.int64).fill_(1)"


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("problem")
    for name, text in {"task.yml": TASK, "reference.py": REFERENCE, "eval.py": EVALUATOR}.items():
        (folder / name).write_text(text)
    result = invoke(None, "init", folder / "new", "--from", folder)
    assert result.exit_code == 0, result.stderr
    return Workspace.find(folder / "new"), result


def test_an_unknown_key_only_warns_and_an_empty_input_is_an_output(adopted):
    workspace, result = adopted
    assert "task.yml:8: the unknown key 'prize'" in result.stderr
    assert "validation" not in result.stderr
    assert (workspace.input_names, workspace.outputs) == (("x", "weights", "sums"), (2,))
    assert workspace.tests == [{"rows": 3, "widths": (2, 4), "seed": 1}]
    assert workspace.evaluator.benchmark.samples == 200
    glue = (workspace.root / "kernels/glue.py").read_text()
    assert "weights['gain']" in glue and "new_empty((rows,), dtype=torch.float16)" in glue
    headers = {path.name for path in workspace.root.glob("kernels/**/*.h")}
    assert {"tiles.h", "mma.h", "mfma.h", "intrinsics.h"} <= headers and "problem.h" not in headers


def test_the_generated_recipe_runs_and_tunes_without_the_case_that_does_not_fit(adopted):
    workspace, _ = adopted
    report = json.loads(invoke(workspace, "eval", "baseline", "--backend=emu", "--json").stdout)
    assert [case["passed"] for case in report["cases"]] == [True, True, None]
    assert not report["passed"] and "the memory for rows=100000000000" in report["cannot_judge"]
    assert report["cases"][0]["kernels"] == ["starter::kernel<any_shape>"]
    (finding,) = report["findings"]
    assert "rows=100000000000,widths=[8,8] needs" in finding["message"]

    result = invoke(workspace, "bench", "baseline", "--backend=emu", "--json")
    assert (result.exit_code, json.loads(result.stdout)["score_us"]) == (3, None)

    result = invoke(workspace, "tune", "baseline", "--trials=2", "--jobs=1", "--backend=emu")
    assert result.exit_code == 0, result.output
    assert "rows: 300" in (workspace.submissions_dir / "baseline_best.yaml").read_text()


def test_no_case_that_fits_is_no_pass(adopted):
    workspace = dataclasses.replace(adopted[0], tests=[], benchmarks=adopted[0].benchmarks[1:])
    with Session(workspace, Options(backend="emu")) as session:
        (path := workspace.root / "any.py").write_text("def custom_kernel(data): ...")
        record = session.evaluate(path)
    assert record.exit_code == 3 and "memory" in record.cannot_judge


@pytest.mark.parametrize("work", ["x.matrix_power(2**40)", "torch.einsum('ab,bc,cd', x, x, x)"])
def test_torch_work_that_is_slow_only_on_a_cpu_is_no_failure(adopted, work):
    workspace, _ = adopted
    (path := workspace.root / "slow.py").write_text(
        "import torch\n"
        "def custom_kernel(data):\n"
        "    x = torch.ones(4000, 4000, device='cuda')\n"
        f"    return [{work} for _ in range(99)]"
    )
    with Session(workspace, Options(backend="emu", timeout=0.2)) as session:
        record = session.evaluate(path, workspace.tests)
    assert record.exit_code == 3 and "on this CPU" in record.cannot_judge


IN_PLACE = """
import torch
import utils

def generate_input(n, seed):
    return torch.rand(n, device="cuda"), torch.rand(n, device="cuda")

def ref_kernel(data):
    static, total = data
    total += static
    return total

def check_implementation(data, output):
    return torch.equal(output, ref_kernel(data)), ""
"""


def test_the_recipe_of_a_task_that_works_in_place_passes(tmp_path):
    (tmp_path / "reference.py").write_text(IN_PLACE)
    (tmp_path / "utils.py").write_text("")
    (tmp_path / "task.yml").write_text(
        "files: [{name: reference.py, source: reference.py}, {name: utils.py, source: utils.py}]\n"
        "tests: [{n: 100, seed: 1}]"
    )
    files = adopt_task(tmp_path / "task.yml", gpu="MI300").files
    assert not [name for name in files if name.startswith("stand_ins/")]
    create_workspace(tmp_path / "new", files)
    result = invoke(Workspace.find(tmp_path / "new"), "eval", "baseline", "--backend=emu")
    assert result.exit_code == 0 and "warning" not in result.output, result.output


def test_a_case_that_is_too_large_to_keep_is_left_to_the_worker_to_make(adopted, tmp_path):
    (tmp_path / "reference.py").write_text(
        "import os\n"
        "def generate_input(**case): return os.getpid()\n"
        "def check_implementation(data, output): return data == os.getpid(), ''"
    )
    (path := tmp_path / "any.py").write_text("def custom_kernel(data): ...")
    workspace = dataclasses.replace(adopted[0], root=tmp_path)
    with Session(workspace, Options(backend="emu", second_call=False)) as session:
        record = session.evaluate(path, workspace.benchmarks)
    assert [case.passed for case in record.cases] == [False, True]


def settings_of(text):
    return read_evaluator({"eval.py": ast.parse(text), "tools.py": ast.parse(TOOLS)}, "eval.py")


def test_the_evaluators_protocol_is_read_or_said_to_be_unknown():
    assert settings_of(EVALUATOR) == (
        {
            **{"clock": "events", "flush_gib": 0.25, "flush_with": "fill", "precision": 0.01},
            **{"calls": 50, "calls_gib": 0.5, "seed_step": 42, "first_on_clones": True},
            "benchmark": {"samples": 200, "seconds": 10},
            "ranked": {"samples": 70, "seconds": 3},
        },
        "",
    )
    plain, _ = settings_of(EVALUATOR.replace("clear_cache()", "").replace("elapsed_time", "since"))
    assert (plain["clock"], plain["flush_gib"]) == ("host", 0)
    assert "CUDA graph" in settings_of(EVALUATOR.replace("clear_cache()", "CUDAGraph()"))[1]
    assert not settings_of(f"{EVALUATOR}\ndef _clone_data(data): return data")[0]["tests_on_clones"]
    assert "its own" in settings_of("def main(): ...")[1]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(2**62), 2**62), max_size=5).map(tuple))
def test_a_list_survives_every_spelling_of_a_case(sizes):
    case = {"m": sizes, "g": 2, "seed": 0}
    printed = f"g: 2; m: {list(sizes)}; seed: 0"
    for text in (format_case(case), shape_of(case), printed):
        assert parse_case(text, [case]) == case
    assert parse_spec(printed) == case
    record = Record(Source("file"), cases=[CaseResult(case, True)])
    assert from_json(json.loads(json.dumps(to_json(record)))).cases[0].args == case
