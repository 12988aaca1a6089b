"""`hipsmith tune`, on the minimal task with a template that goes wrong in every way."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import sys
import time

import distributed
import psutil
import pytest
from hipsmith.render import load_recipe
from hipsmith.tune.pools import task_contents
from support import ROOT, hipsmith
from workspaces import edit, invoke, new_workspace

CASE = ("--case", "size=1048576", "--backend", "emu")  # smaller ones all take a launch's least time


@pytest.fixture
def workspace(tmp_path):
    """Of 4 items only 1 and 2 work, and 1024 threads are refused: four candidates can be timed."""
    workspace = new_workspace(tmp_path / "é space", "minimal")
    template = workspace.root / "kernels/add.hip"
    edit(template, "[64, 128, 256, 512, 1024]", "[64, 256, 1024]")
    edit(template, "*/", "require:\n  threads < 1024: too many\n*/")
    edit(template, "#pragma unroll", "  static_assert(Config::items != 8);\n#pragma unroll")
    edit(template, "item < Config::items;", "item < Config::items && item < 3;")
    edit(workspace.submissions_dir / "baseline.yaml", "threads: 256", "threads: 64")
    return workspace


def tune(workspace, *args):
    result = hipsmith("tune", "baseline", *CASE, "--json", *args, cwd=workspace.root)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def stored(workspace):
    files = workspace.root.glob(".hipsmith/studies/*.jsonl")
    return [line for file in files for line in file.read_text().splitlines()]


def outcomes(workspace):
    """The latest line of each candidate that was compiled, by its threads and items."""
    lines = [json.loads(line) for line in stored(workspace) if line.endswith("}")]
    return {
        (each["parameters"]["threads"], each["parameters"]["items"]): each
        for each in lines
        if each["status"] != "invalid"
    }


def test_a_batch_survives_a_crash_and_what_only_passes_in_it_does_not_win(workspace):
    faults = (
        "  static int calls = 0;\n  if (Config::items == 2 && ++calls > 8) return;\n"
        "  if (Config::items == 4) __builtin_trap();\n  constexpr int kSpan"
    )
    edit(workspace.root / "kernels/add.hip", "  constexpr int kSpan", faults)
    (case,) = tune(workspace, "--jobs", "1", "--top", "4")["cases"]
    assert (case["candidates"]["timed"], case["parameters"]["items"]) == (2, 1)
    assert (case["candidates"]["wrong"], case["candidates"]["uncompilable"]) == (4, 2)
    screened = [json.loads(line) for line in stored(workspace) if '"screened"' in line]
    assert [each["parameters"]["items"] for each in screened].count(2) == 2
    assert not any(each["time_us"] for each in screened)


def test_a_killed_search_resumes_sorts_its_candidates_and_writes_the_best(workspace):
    command = [sys.executable, "-m", "hipsmith", "tune", "baseline", *CASE, "--jobs", "1"]
    with subprocess.Popen(command, cwd=workspace.root, stderr=subprocess.DEVNULL) as first:
        while len(stored(workspace)) < 3 and first.poll() is None:
            time.sleep(0.02)
        first.send_signal(signal.SIGKILL)
    kept = len(outcomes(workspace))
    with next(workspace.root.glob(".hipsmith/studies/*")).open("a") as study:
        study.write('{"version": 1, "case": "si')

    report = tune(workspace, "--jobs", "1", "--top", "2")
    (case,) = report["cases"]
    assert case["candidates"].pop("invalid") > 0
    assert case["candidates"].pop("timed") + case["candidates"].pop("screened") == 4
    assert case["candidates"] == {"uncompilable": 2, "wrong": 2, "flagged": 0, "unjudged": 0}
    assert report["judged"] == 1 + 8 - kept  # the recipe itself is always judged again
    assert report["timing"] == "estimated"
    found = outcomes(workspace)
    times = list(filter(None, (each["time_us"] or each["screened_us"] for each in found.values())))
    assert min(times) <= case["mean_us"] <= min(times) + 0.001 < max(times)  # ranked by whole ns

    paths = [workspace.submissions_dir / f"baseline_best{rank}.yaml" for rank in ("", "_2")]
    best, second = (load_recipe(workspace, path).entries for path in paths)
    assert (best[0].when, best[0].parameters) == ({"size": 1048576}, case["parameters"])
    assert second[0] != best[0]
    for written in (best[0].parameters, second[0].parameters):
        assert found[written["threads"], written["items"]]["status"] == "timed"
    assert best[1].parameters == {"threads": 64, "items": 1}
    assert invoke(workspace, "render", "baseline_best", "baseline_best_2", "--check").exit_code == 0

    # Outcomes belong to the source that they were got with.
    edit(workspace.root / "kernels/add.hip", " && item < 3;", ";")
    earlier = len(stored(workspace))
    (case,) = tune(workspace, "--jobs", "1")["cases"]
    tally, lines = case["candidates"], map(json.loads, stored(workspace)[earlier:])
    screened, judged = (each for each in lines if each["parameters"] == case["parameters"])
    assert screened["screened_us"] == judged["time_us"] == case["mean_us"]
    assert (tally["timed"] + tally["screened"], tally["wrong"]) == (6, 0)
    assert tally["screened"] >= 3  # only the leaders and the recipe's own entry were judged


def test_outcomes_depend_on_what_the_task_imports_and_on_no_file_beside_it(workspace):
    with (workspace.root / "reference.py").open("a") as reference:
        reference.write("from utils import close\n")
    for name, text in {"utils": "import deeper, task", "deeper": "", "my_submission": ""}.items():
        (workspace.root / f"{name}.py").write_text(text)
    (workspace.root / "folder.py").mkdir()
    expected = {"leaderboard.yaml", "task.py", "reference.py", "utils.py", "deeper.py"}
    assert set(task_contents(workspace)) == expected


def test_a_recipe_that_somebody_wrote_is_not_replaced(workspace):
    recipe = workspace.submissions_dir / "baseline.yaml"
    before = recipe.read_text()
    result = invoke(workspace, "tune", "baseline", "-o", recipe)
    assert (result.exit_code, recipe.read_text(), stored(workspace)) == (2, before, [])
    assert "--force" in result.stderr


def test_the_manual_s_dask_cluster_shares_the_search_and_listens_on_loopback_alone(workspace):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    (scheduler,), (worker,) = (
        re.findall(f"dask {each} .*", manual) for each in ("scheduler", "worker")
    )
    with contextlib.ExitStack() as sockets:
        free = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        port, *others = (str(each.getsockname()[1]) for each in free)
    workers = [worker.replace("9001", each).replace("threads 8", "threads 1") for each in others]
    commands = [each.replace("8786", port).split() for each in (scheduler, *workers)]
    processes = [psutil.Popen([sys.executable, "-m", *each]) for each in commands]
    try:
        with distributed.Client(address := f"tcp://127.0.0.1:{port}", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            report = tune(workspace, "--dask", address, "--trials", "8")
            counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
        connections = [each for process in processes for each in process.net_connections()]
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {"127.0.0.1"}
    tally = report["cases"][0]["candidates"]
    assert tally["timed"] + tally["screened"] == 4
    assert min(counts.values()) > 0


def test_it_says_which_parameters_the_model_cannot_see(tmp_path):
    workspace = new_workspace(tmp_path / "workspace", "minimal")
    template = workspace.root / "kernels/add.hip"
    edit(template, "[64, 128, 256, 512, 1024]", "[256]")
    edit(template, "[1, 2, 4, 8]", "[1, 8]")
    more = "  idle: {default: false}\n  policy: {default: 0, values: [0, 2], modelled: false}\n"
    edit(template, "parameters:\n", f"parameters:\n{more}")
    result = invoke(workspace, "tune", "baseline", *CASE, "--jobs", "1")
    assert "the timing model sees no effect of idle, policy:" in result.stdout
    assert {json.loads(line)["parameters"]["policy"] for line in stored(workspace)} == {0}


def test_a_parameter_that_is_not_searched_keeps_the_recipe_s_value(tmp_path):
    workspace = new_workspace(tmp_path / "workspace", "minimal")
    template = workspace.root / "kernels/add.hip"
    recipe = workspace.submissions_dir / "baseline.yaml"
    edit(template, "[64, 128, 256, 512, 1024]", "[256]")
    edit(template, "[1, 2, 4, 8]", "[1, 8], searched: false")
    for items in (8, 1):  # the second search must not pick from what the first one stored
        recipe.write_text(f"fallback: {{template: add.hip, parameters: {{items: {items}}}}}")
        result = invoke(workspace, "tune", "baseline", *CASE, "--jobs", "1", "--json")
        assert sum(json.loads(result.stdout)["cases"][0]["candidates"].values()) == 1
        best = load_recipe(workspace, recipe.with_stem("baseline_best"))
        assert best.entries[0].parameters["items"] == items
