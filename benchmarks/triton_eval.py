"""How long a second `eval` of a Triton file takes, beside one of `tuned`. The target is twice.

All have all ten cases and find their builds in the cache. They take turns, and each figure is the
median of three runs. Further Triton files may be named as arguments.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HIPSMITH = [sys.executable, "-m", "hipsmith"]
TRITON_FILE = Path(__file__).parent / "support" / "triton_gemm.py"
RUNS = 3


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def evaluate(submission, workspace):
    """Seconds on the clock, and of processor time."""
    started, used = time.perf_counter(), processor_seconds()
    command = [*HIPSMITH, "eval", submission, "--backend", "emu"]
    subprocess.run(command, cwd=workspace, check=True, capture_output=True)
    return time.perf_counter() - started, processor_seconds() - used


def main(*others):
    files = [TRITON_FILE, *map(Path, others)]
    submissions = {"tuned": "tuned"} | {file.name: str(file.absolute()) for file in files}
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder, "workspace")
        subprocess.run([*HIPSMITH, "init", workspace], check=True, capture_output=True)
        _, *rounds = [
            [evaluate(each, workspace) for each in submissions.values()] for _ in range(1 + RUNS)
        ]
    medians = [
        [statistics.median(figures) for figures in zip(*runs, strict=True)]
        for runs in zip(*rounds, strict=True)
    ]
    print(f"{'second eval':24}{'seconds':>9}{'× tuned':>9}{'processor':>11}{'× tuned':>9}")
    for name, (clock, used) in zip(submissions, medians, strict=True):
        ratios = clock / medians[0][0], used / medians[0][1]
        print(f"{name:24}{clock:9.2f}{ratios[0]:9.2f}{used:11.2f}{ratios[1]:9.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
