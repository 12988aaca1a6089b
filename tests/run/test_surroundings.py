"""Commands on a machine that is short of something: disk space, or an output to write to."""

import subprocess
import sys

from run import toy
from support import ROOT, hipsmith
from workspaces import new_workspace


def test_a_closed_stdout_leaves_the_verdict_in_the_exit_code():
    command = ["sh", "-c", '"$0" -m hipsmith lint tuned >&- <&-', sys.executable]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_bench_prints_the_times_that_it_cannot_store(tmp_path):
    workspace = new_workspace(tmp_path, "minimal")
    workspace.results_dir.parent.mkdir(exist_ok=True)
    workspace.results_dir.write_text("in the way")
    done = hipsmith("bench", "baseline", "--case", "64", "--json", cwd=tmp_path)
    assert done.returncode == 2 and "cannot be written" in done.stderr
    record = toy.report(done)
    assert record["geomean_us"] > 0 and record["id"] is None
