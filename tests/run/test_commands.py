"""`eval`, `bench` and what all commands share, as a user sees them."""

import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import hipsmith as api
import psutil
import pytest
from hipsmith.cli.watch import watched_files
from hipsmith.results import Store
from run.toy import REFERENCE, RIGHT, eventually, make_workspace, report, start, write
from support import hipsmith
from workspaces import new_workspace


@pytest.fixture
def folder(tmp_path):
    write(make_workspace(tmp_path), RIGHT)
    return tmp_path


def on_terminal(*args, cwd, env):
    """What the command line writes to a terminal of 80 columns."""
    screen, terminal = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "80", "NO_COLOR": "", **env}
    with start(*args, cwd=cwd, stdout=terminal, stderr=terminal, env=env):
        os.close(terminal)
        shown = b""
        try:
            while part := os.read(screen, 4096):
                shown += part
        except OSError:  # how Linux says that the other end has closed
            os.close(screen)
    return shown.decode()


def test_the_report_fits_80_columns_and_keeps_a_name_as_text(folder):
    write(folder, RIGHT.replace("+", "-"), "[red]x\x1b[2J.py")
    done = hipsmith("eval", "[red]x\x1b[2J.py", "--backend=emu", cwd=folder, env={"COLUMNS": "80"})
    lines = done.stdout.splitlines()
    assert done.returncode == 1
    assert lines[0].startswith(r"[red]x\x1b[2J on this machine's CPU")
    assert lines[1].split() == ["test", "rows=40,columns=64", "FAIL"]
    assert lines[-1].startswith("failed: 4 of 4 cases failed")
    assert max(map(len, lines)) <= 80
    assert "\x1b" not in done.stdout + done.stderr


def test_a_terminal_gets_colour_unless_no_color_is_set(tmp_path):
    assert "\x1b[1;31merror" in on_terminal("eval", "x", cwd=tmp_path, env={})
    assert "\x1b" not in on_terminal("eval", "x", cwd=tmp_path, env={"NO_COLOR": "1"})


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["eval", "absent.py"], "no such file"),
        (["eval", "entry.py", "--case", "rows=2"], "lacks columns"),
        (["eval", "entry.py", "--timeout", "nan"], "timeout must be a positive number"),
        (["eval", "entry.py", "--watch"], "--watch"),
        (["bench", "entry.py", "--backend", "tpu"], "tpu"),
        (["bench", "entry.py", "--backend", "emu", "--ranked"], "--ranked needs a GPU"),
    ],
)
def test_bad_usage_exits_2_with_its_cause_in_one_json_object(folder, args, cause):
    done = hipsmith(*args, "--json", cwd=folder)
    result = report(done)
    assert (done.returncode, result["exit_code"], result["passed"]) == (2, 2, False)
    assert cause in result["error"]["message"]
    assert cause in done.stderr


def test_a_fault_of_hipsmith_or_a_full_disk_is_not_blamed_on_the_submission(desk, monkeypatch):
    with Path("/dev/full").open("w") as full:
        command = start("results", "--json", cwd=desk.root, stdout=full)
    assert command.communicate()[1] == "error: No space left on device\n"
    assert command.returncode == 2

    monkeypatch.setattr("hipsmith.cli.results.open_history", None)
    assert "hipsmith itself" in desk.json("results", exit_code=3)["error"]["message"]


def test_the_gpu_back_end_cannot_judge_without_a_gpu(folder):
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
    done = hipsmith("bench", "entry.py", "--backend=gpu", "--json", cwd=folder, env=hidden)
    assert done.returncode == 3
    assert "needs a GPU" in report(done)["cannot_judge"]
    assert Store(folder / ".hipsmith" / "results").history().entries == []


def test_watch_checks_each_save_on_the_same_worker_smallest_case_first(folder):
    log = folder / "watch.log"

    def run(number):
        return eventually(lambda: log.read_text().split("waiting for a save")[number - 1 : -1])[0]

    with (
        log.open("w") as out,
        start("eval", "entry.py", "--watch", cwd=folder, stdout=out) as watch,
    ):
        try:
            first = run(1)
            # The tests and the benchmarks each have a process, so each kind runs together.
            assert re.findall(r"pass  rows=(\d+),", first) == ["2", "40", "3", "4"]
            assert "passed: 4 of 4" in first
            workers = psutil.Process(watch.pid).children()

            write(folder, RIGHT.replace("+", "-"))
            assert "failed: 4 of 4" in run(2)
            assert psutil.Process(watch.pid).children() == workers

            write(folder, REFERENCE.replace("a + b", "a - b"), "reference.py")
            assert "passed: 4 of 4" in run(3)

            (folder / "tables").mkdir()
            (table := folder / "tables" / "bias.txt").write_text("0")
            biased = f"a - b + int(open({str(table)!r}).read())"
            write(folder, REFERENCE.replace("a + b", biased), "reference.py")
            eventually(lambda: log.read_text().rstrip().endswith("ends") and run(4))
            table.write_text("10")
            eventually(lambda: "failed: 4 of 4" in log.read_text().split("waiting for a save")[-2])
        finally:
            watch.send_signal(signal.SIGINT)
            watch.communicate()
    assert watch.returncode == 130


def test_watch_sees_a_template_outside_kernels_before_it_has_ever_rendered(tmp_path):
    workspace = new_workspace(tmp_path, "minimal")
    (workspace.submissions_dir / "mine.yaml").write_text("fallback: {template: mine.hip}")
    template = write(workspace.root, '#include "part.h"\n', "mine.hip")
    assert template in watched_files(workspace, "mine")
    part = write(workspace.root, "namespace mine { void launch(); }\n", "part.h")
    assert {template, part} <= set(watched_files(workspace, "mine"))


def test_help_and_the_session_import_no_torch():
    code = (
        "import sys, hipsmith.cli\n"
        "hipsmith.cli.main(['--help'], standalone_mode=False)\n"
        "hipsmith.Session\n"
        "assert 'torch' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "bench" in done.stdout
    assert "..." not in done.stdout.partition("Commands:")[2]


@pytest.mark.parametrize(
    ("words", "offered"),
    [("hipsmith ev", "eval"), ("hipsmith eval fa", "fast"), ("hipsmith bench --ra", "--ranked")],
)
def test_bash_completes_commands_options_and_recipes(folder, words, offered):
    (folder / "submissions").mkdir()
    (folder / "submissions" / "fast.yaml").touch()
    script = f"""
        eval "$(hipsmith completion bash)"
        COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}
        _hipsmith_completion hipsmith
        echo "${{COMPREPLY[@]}}"
    """
    env = {**os.environ, "PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.stdout.split() == [offered], done.stderr


def test_the_python_api_returns_records(folder):
    cases = ["rows=5,columns=8", {"rows": 6, "columns": 8, "seed": 9}]
    record = api.evaluate(folder / "entry.py", cases=cases, workspace=folder, backend="emu")
    assert api.to_json(record)["passed"]
    assert [case.args for case in record.cases] == [{"rows": 5, "columns": 8, "seed": 0}, cases[1]]
    for name, value in {"backend": "tpu", "time_out": 1}.items():
        with pytest.raises(api.UsageError, match=name):
            api.bench("entry.py", workspace=folder, **{name: value})
    assert api.Options(dump="wrong").dump == Path.cwd() / "wrong"
    assert all(getattr(api, name) for name in api.__all__)
