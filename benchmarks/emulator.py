"""The emulator's speed on one core, what the sanitizer adds, and how both grow with the work.

Times are CPU time inside kernel launches, the least of three runs of each case.
"""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hipsmith.run.options import Options
from support.in_process import ENTRIES, ROOT, Bench

RUNS = 3
SPEED = [ENTRIES / "entry_721028.py", ENTRIES / "entry_568320.py", ROOT / "submissions/tuned.py"]
# Independent workgroups, and workgroups that hand over through memory.
GROWTH = [ROOT / "submissions/baseline.py", ROOT / "submissions/grid_split.py"]


def fastest(bench, case, *, sanitize):
    outcomes = [bench.run(case, sanitize=sanitize) for _ in range(RUNS)]
    if not all(outcome.right for outcome in outcomes):
        sys.exit(f"wrong output at {case}")
    return min(outcomes, key=lambda outcome: outcome.seconds)


def speed(bench, path):
    bench.backend.load(path)
    instructions = plain = sanitized = 0
    for case in bench.workspace.cases:
        outcome = fastest(bench, case, sanitize=False)
        instructions += outcome.instructions
        plain += outcome.seconds
        sanitized += fastest(bench, case, sanitize=True).seconds
    rate = instructions / plain / 1e6
    print(f"{path.stem:16}{instructions / 1e6:14.1f}{rate:16.1f}{sanitized / plain:16.2f}")


def peak_resident_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def cost(path, m):
    """Seconds and added peak memory of a sanitized call. Needs a process of its own."""
    bench = Bench(Options(threads=1))
    bench.backend.load(path)
    case = {"m": m, "n": 2112, "k": 2048, "seed": 1}
    bench.run(case | {"m": 1, "n": 64}, sanitize=True)
    bench.run(case, sanitize=False)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_resident_bytes()
    outcome = fastest(bench, case, sanitize=True)
    return outcome.instructions, outcome.seconds, peak_resident_bytes() - before


def growth(path):
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        small, large = pool.map(cost, [path, path], [32, 320])
    work, seconds = large[0] / small[0], large[1] / small[1]
    print(
        f"{path.stem:16}{work:13.1f}×{seconds:15.1f}×{small[2] / 1e6:10.0f} to {large[2] / 1e6:.0f}"
    )


def main():
    bench = Bench(Options(threads=1))
    print(f"{'all ten cases':16}{'M instructions':>14}{'M a second':>16}{'sanitizer, ×':>16}")
    print(f"{'target':16}{'':14}{'≥ 20':>16}{'≤ 3':>16}")
    for path in SPEED:
        if path.exists():
            speed(bench, path)
        else:
            print(f"{path.stem:16}skipped: {path.parent} is absent")

    print(f"\n{'m = 32 to 320':16}{'instructions':>14}{'sanitized time':>16}{'added MB':>16}")
    for path in GROWTH:
        growth(path)


if __name__ == "__main__":
    main()
