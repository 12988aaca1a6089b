"""Crashes, endless loops, kills and runs side by side, through the command line."""

import signal
from pathlib import Path

import psutil
import pytest
from hipsmith.results import Store
from run.toy import RIGHT, eventually, is_gone, line_of, make_workspace, report, start, write
from support import hipsmith

ONE_CASE = ("--case", "rows=2,columns=8")

# Holds the interpreter's lock in native code, so that no thread of the worker could step in.
STUCK = """
    import ctypes, subprocess, tempfile

    def custom_kernel(data):
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        print(tempfile.mkdtemp())
        ctypes.PyDLL(None).sleep(600)
    """


@pytest.fixture
def folder(tmp_path):
    return make_workspace(tmp_path / "mon café")


def test_a_crash_is_reported_with_its_case_and_the_others_are_still_judged(folder):
    path = write(
        folder,
        r"""
        import ctypes, os

        print("from Python \x1b[2J[bold]")
        os.write(1, b"from C \xff\n")

        def custom_kernel(data):
            if len(data[0]) == 2:
                ctypes.string_at(8)
            return data[0] + data[1]
        """,
    )
    done = hipsmith("eval", "entry.py", "--backend", "emu", "--json", cwd=folder)
    result = report(done)
    assert done.returncode == 1
    assert [case["passed"] for case in result["cases"]] == [True, False, True, True]
    assert "SIGSEGV" in result["cases"][1]["message"]
    (finding,) = result["findings"]
    assert (finding["kind"], finding["line"]) == ("crash", line_of(path, "string_at"))
    assert r"from Python \x1b[2J[bold]" in done.stderr
    assert "from C" in done.stderr


def test_an_endless_loop_fails_at_its_line_and_is_waited_for_only_twice(folder):
    path = write(folder, STUCK)
    done = hipsmith("eval", path, "--timeout", "0.2", "--json", cwd=folder)
    (finding,) = report(done)["findings"]
    assert done.returncode == 1
    assert [case["passed"] for case in report(done)["cases"]] == [False, False, None, None]
    assert (finding["kind"], finding["line"]) == ("timeout", line_of(path, "PyDLL"))


def test_a_busy_compiler_does_not_use_up_the_limit(folder):
    build = "import time\\nend = time.time() + 3\\nwhile time.time() < end: pass"
    text = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', '{build}'])\n"
    path = write(folder, text + RIGHT)
    done = hipsmith("eval", path, *ONE_CASE, "--timeout", "0.2", cwd=folder)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(("blow", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_nothing_is_left_behind_when_the_command_is_killed(folder, blow, status):
    with start("bench", write(folder, STUCK), cwd=folder) as command:
        try:
            scratch = next(line for line in command.stderr if "/" in line).split()[-1]
            assert Path(scratch).is_dir()
            family = psutil.Process(command.pid).children(recursive=True)
        finally:
            command.send_signal(blow)
        assert "Traceback" not in command.communicate()[1]
    assert command.returncode == status
    assert len(family) >= 4  # the guardian, the fork server, the worker and its daemon
    eventually(lambda: all(map(is_gone, family)))
    assert not Path(scratch).exists()
    history = Store(folder / ".hipsmith" / "results").history()
    assert (history.entries, history.skipped) == ([], [])
