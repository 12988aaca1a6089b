"""How long the commands of the edit loop take on two cores, and how much memory `eval` needs.

Every figure is the median of three runs, each after a fresh edit to a template, so that no build
comes from the cache. Importing torch is timed beside them as a yardstick for the machine.
"""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil

HIPSMITH = [sys.executable, "-m", "hipsmith"]
RECIPE = "tuned"
RUNS = 3


def edit(workspace):
    """Change every kernel template, in a way that no build could ignore as a comment."""
    for template in workspace.glob("kernels/gfx950/*.hip"):
        with template.open("a") as file:
            file.write(f"constexpr int edit_{uuid.uuid4().hex} = 0;\n")


def resident_bytes(root):
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
    return total


def run(command, workspace):
    """Seconds, and the peak of the memory that the command and its children hold together."""
    peak, started = 0, time.perf_counter()
    with psutil.Popen(
        command, cwd=workspace, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    return time.perf_counter() - started, peak


def after_edits(command, workspace):
    results = []
    for _ in range(RUNS):
        edit(workspace)
        results.append(run(command, workspace))
    return statistics.median(seconds for seconds, _ in results), max(peak for _, peak in results)


def watch(workspace):
    """Seconds from a save to the first verdict, and to the last."""
    command = [*HIPSMITH, "eval", RECIPE, "--watch", "--backend", "emu"]
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, text=True) as process:

        def await_line(text):
            next(line for line in process.stdout if text in line)
            return time.perf_counter()

        firsts, lasts = [], []
        try:
            await_line("waiting for a save")
            for _ in range(RUNS):
                edit(workspace)
                saved = time.perf_counter()
                firsts.append(await_line("  pass  ") - saved)
                lasts.append(await_line("waiting for a save") - saved)
        finally:
            process.send_signal(signal.SIGTERM)
    return statistics.median(firsts), statistics.median(lasts)


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder, "workspace")
        run([*HIPSMITH, "init", str(workspace)], folder)
        run([*HIPSMITH, "cache", "warm"], workspace)
        yardstick, _ = after_edits([sys.executable, "-c", "import torch"], workspace)
        render, _ = after_edits([*HIPSMITH, "render", RECIPE], workspace)
        evaluate, peak = after_edits([*HIPSMITH, "eval", RECIPE, "--backend", "emu"], workspace)
        first, last = watch(workspace)

    print(f"{'':32}{'seconds':>8}{'target':>8}{'× import':>10}")
    for name, seconds, target in [
        ("import torch", yardstick, ""),
        ("render", render, 0.5),
        ("eval, all cases", evaluate, 15),
        ("eval --watch, first verdict", first, 3),
        ("eval --watch, all cases", last, ""),
    ]:
        print(f"{name:32}{seconds:8.2f}{target:>8}{seconds / yardstick:10.2f}")
    print(f"eval's peak memory: {peak / 1e9:.2f} GB (target 2)")


if __name__ == "__main__":
    main()
