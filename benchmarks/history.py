"""How `results` and `diff` grow with the history: the whole command's CPU time, best of three.

Both use one thread, so that is also their wall time on an idle machine.
One record in ten is measured, with 1,000 samples for each case. "No index" is the first listing of
a history that was copied in, when every record has to be read.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hipsmith.results import CaseResult, Record, Source, to_json
from hipsmith.workspace import Workspace

ROOT = Path(__file__).resolve().parent.parent
SIZES = (1_000, 10_000)


def invent_record(workspace: Workspace, index: int, rng: random.Random) -> Record:
    is_measured = index % 10 == 0
    record = Record(Source(f"variant{index % 50}"), device=workspace.gpu, id=f"{index:012x}")
    record.timing = "measured" if is_measured else "estimated"
    record.created = f"2026-01-01T00:00:00.{index:06}+00:00"
    for args in workspace.benchmarks:
        mean = rng.uniform(6, 12)
        case = CaseResult(args, True, mean_us=mean, kernels=["gemm"])
        if is_measured:
            case.samples_us = [rng.gauss(mean, 0.1) for _ in range(1000)]
        else:
            case.scenarios_us = {f"scenario {n}": mean * rng.uniform(0.9, 1.1) for n in range(32)}
        record.cases.append(case)
    return record


def seconds(root: Path, *args: str) -> float:
    before = os.times()
    command = [sys.executable, "-m", "hipsmith", *args]
    subprocess.run(command, cwd=root, check=True, capture_output=True)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def measure(root: Path, size: int) -> dict[str, float]:
    shutil.copy(ROOT / "leaderboard.yaml", root)
    workspace, rng = Workspace.find(root), random.Random(size)
    workspace.results_dir.mkdir(parents=True)
    for index in range(size):
        text = json.dumps(to_json(invent_record(workspace, index, rng)))
        (workspace.results_dir / f"{index}.json").write_text(text)
    return {
        "results, no index": seconds(root, "results"),
        "results": min(seconds(root, "results") for _ in range(3)),
        "diff": min(seconds(root, "diff", "variant0", "variant10") for _ in range(3)),
    }


def main() -> None:
    figures = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            figures.append(measure(Path(folder), size))
    small, large = figures
    print(f"{'records':<20}{SIZES[0]:>8,}{SIZES[1]:>10,}   growth (at most 10× is in proportion)")
    for name in small:
        growth = large[name] / small[name]
        print(f"{name:<20}{small[name]:>6.2f} s{large[name]:>8.2f} s   {growth:.1f}×")


if __name__ == "__main__":
    main()
