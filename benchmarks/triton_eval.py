"""How long a second `eval` of a Triton file takes, beside one of `tuned`. The target is twice.

Both have all ten cases and find their builds in the cache. They take turns, and each figure is the
median of three runs. Name another Triton file as the argument to measure that one.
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


def main(file=TRITON_FILE):
    submissions = {"tuned": "tuned", Path(file).name: str(Path(file).absolute())}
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
    print(f"{'second eval':28}{'seconds':>8}{'processor':>11}")
    for name, (clock, processor) in zip(submissions, medians, strict=True):
        print(f"{name:28}{clock:8.2f}{processor:11.2f}")
    clock, processor = (triton / hip for hip, triton in zip(*medians, strict=True))
    print(f"{'ratio (target 2)':28}{clock:8.2f}{processor:11.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
