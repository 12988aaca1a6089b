"""From an edit to its verdict on two cores, beside the last release, and `eval`'s memory.

Both run the release's own workspace, so the kernels are the same. Before every run, an edit changes
the machine code of every kernel. Each figure is the median of three runs, taken in turns.
"""

import contextlib
import os
import re
import resource
import secrets
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from support.release import RELEASE, ROOT, environment, release_root

HIPSMITH = [sys.executable, "-m", "hipsmith"]
EVAL = [*HIPSMITH, "eval", "tuned", "--backend", "emu"]
RUNS = 3
KERNEL = re.compile(r"(__global__[^{]*\{)(?: if \(blockIdx\.z == \d+\) return;)?")


def edit(workspace):
    for template in workspace.glob("kernels/gfx950/*.hip"):
        guard = rf"\1 if (blockIdx.z == {1 + secrets.randbelow(2**30)}) return;"
        template.write_text(KERNEL.sub(guard, template.read_text()))


def memory_bytes(root):
    """Pages that forked processes share count once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def evaluate(code, workspace):
    """Seconds, and seconds of CPU time."""
    edit(workspace)
    started, used = time.perf_counter(), cpu_seconds()
    subprocess.run(EVAL, cwd=workspace, env=environment(code), capture_output=True, check=True)
    return time.perf_counter() - started, cpu_seconds() - used


def peak_bytes(workspace):
    """In a run of its own, since measuring takes time."""
    edit(workspace)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    peak = 0
    with psutil.Popen(EVAL, cwd=workspace, env=environment(ROOT), **quiet) as process:
        while process.poll() is None:
            peak = max(peak, memory_bytes(process))
            time.sleep(0.05)
    return peak


@contextlib.contextmanager
def watching(code, workspace):
    """Yields a function that edits, and gives the seconds to the first verdict and to the last."""
    options = {"cwd": workspace, "env": environment(code), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*EVAL, "--watch"], **options) as process:

        def await_line(text):
            next(line for line in process.stdout if text in line)
            return time.perf_counter()

        def save():
            edit(workspace)
            saved = time.perf_counter()
            return await_line("  pass  ") - saved, await_line("waiting for a save") - saved

        try:
            await_line("waiting for a save")
            yield save
        finally:
            process.send_signal(signal.SIGTERM)


def in_turns(measures):
    """For each measure, the medians of the figures that it gives."""
    rounds = [[measure() for measure in measures] for _ in range(RUNS)]
    runs = zip(*rounds, strict=True)
    return [[*map(statistics.median, zip(*each, strict=True))] for each in runs]


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    release = release_root()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        sides = [(release, Path(folder, "release")), (ROOT, Path(folder, "now"))]
        for code, workspace in sides:
            for root, words in ((release, ["init", workspace]), (code, ["cache", "warm"])):
                command = [*HIPSMITH, *words]
                subprocess.run(command, env=environment(root), capture_output=True, check=True)
            evaluate(code, workspace)  # fills the cache with all that an edit leaves as it is
        evals = in_turns([lambda side=side: evaluate(*side) for side in sides])
        peak = peak_bytes(sides[1][1])
        watches = in_turns([stack.enter_context(watching(*side)) for side in sides])

    print(f"{'seconds':30}{RELEASE:>9}{'now':>7}{'ratio':>7}{'target':>8}")
    names = ["eval, ten cases", "  its CPU time", "--watch, first verdict", "--watch, ten cases"]
    before, now = ([*first, *second] for first, second in zip(evals, watches, strict=True))
    for name, old, new, target in zip(names, before, now, [0.6, "", 0.4, ""], strict=True):
        print(f"{name:30}{old:9.2f}{new:7.2f}{new / old:7.2f}{target:>8}")
    print(f"eval's peak memory: {peak / 1e9:.2f} GB (target 1.5)")


if __name__ == "__main__":
    main()
