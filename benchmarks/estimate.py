"""What an estimate costs, as a multiple of the plain emulation of the same six cases.

The core's figures are CPU time on one thread, and the commands' are wall time on all cores. Each is
the least of three runs.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from hipsmith.run.options import Options
from hipsmith.timing import Clock
from hipsmith.workspace import format_case
from support.in_process import ENTRIES, ROOT, Bench

RUNS = 3
SUBMISSIONS = [ENTRIES / "entry_721028.py", ROOT / "submissions/tuned.py"]
HIPSMITH = [sys.executable, "-m", "hipsmith"]


def cpu_seconds(function, **options):
    started = time.process_time()
    function(**options)
    return time.process_time() - started


def core_seconds(bench, case):
    """Plain emulation; emulation that records; a replay; a replay with every scenario."""
    plain = bench.run(case, sanitize=False).seconds
    with mock.patch.object(Clock, "estimate", autospec=True) as deferred:
        recording = bench.run(case, sanitize=False, timed=True).seconds
    clock = deferred.call_args.args[0]
    replays = (cpu_seconds(clock.estimate, scenarios=each, threads=1) for each in (False, True))
    return plain, recording, *replays


def core(bench, path):
    bench.backend.load(path)
    least = [
        map(min, zip(*(core_seconds(bench, case) for _ in range(RUNS)), strict=True))
        for case in bench.workspace.benchmarks
    ]
    plain, recording, replay, scenarios = map(sum, zip(*least, strict=True))
    return plain, (recording + replay) / plain, (recording + scenarios) / plain


def commands(path, cases, workspace):
    """`bench` over `eval`, both without the sanitizer; and `bench` as it comes over the same."""
    plain = ["eval", "--no-sanitize", *(f"--case={format_case(case)}" for case in cases)]
    seconds = {}
    for _ in range(RUNS):
        for index, words in enumerate([plain, ["bench", "--no-sanitize"], ["bench"]]):
            command = [*HIPSMITH, *words, str(path), "--backend", "emu"]
            started = time.perf_counter()
            subprocess.run(command, cwd=workspace, check=True, capture_output=True)
            seconds[index] = min(seconds.get(index, float("inf")), time.perf_counter() - started)
    return seconds[0], seconds[1] / seconds[0], seconds[2] / seconds[0]


def main():
    paths = [path for path in SUBMISSIONS if path.exists()]
    bench = Bench(Options(threads=1))
    rows = {path: core(bench, path) for path in paths}
    print(f"{'the core':16}{'plain, s':>12}{'estimate':>12}{'with range':>16}")
    for path, (plain, alone, varied) in rows.items():
        print(f"{path.stem:16}{plain:12.2f}{alone:11.2f}×{varied:15.2f}×")

    cores = len(os.sched_getaffinity(0))
    print(f"\n{f'on {cores} cores':16}{'eval, s':>12}{'bench':>12}{'with sanitizer':>16}")
    print(f"{'target':16}{'':12}{'≤ 2':>11}×{'≤ 2':>15}×")
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder, "workspace")
        subprocess.run([*HIPSMITH, "init", workspace], check=True, capture_output=True)
        for path in paths:
            plain, timed, sanitized = commands(path, bench.workspace.benchmarks, workspace)
            print(f"{path.stem:16}{plain:12.2f}{timed:11.2f}×{sanitized:15.2f}×")


if __name__ == "__main__":
    main()
