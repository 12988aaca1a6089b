"""The emulator's speed beside the last release, and what a second core gains.

Each submission's launches are recorded once. Then this checkout and the release take turns at
running them, on the same instructions and data. Each figure is from the least of three runs.
"""

import contextlib
import ctypes
import json
import multiprocessing
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from hipsmith.emulator import Launch
from hipsmith.run.options import Options
from support.in_process import ENTRIES, ROOT, Bench
from support.release import RELEASE, environment, release_root

RUNS = 3
SUPPORT = Path(__file__).with_name("support")
RATES = {
    "entry 721028": ENTRIES / "entry_721028.py",
    "entry 568320": ENTRIES / "entry_568320.py",
    "tuned": ROOT / "submissions/tuned.py",
    "Triton GEMM": SUPPORT / "triton_gemm.py",
}
PROBLEMS = {
    "MLA, one case": ("amd-mixed-mla", "batchsize=16,qseqlen=1,kvseqlen=8192"),
    "MoE, one case": (
        "amd-moe-mxfp4",
        "dhidden=2048,dexpert=512,nroutedexperts=32,nexpertspertoken=8,nsharedexperts=1,bs=256",
    ),
}


@contextlib.contextmanager
def recording(path):
    """Keep each launch that is made meanwhile, with the memory that it finds."""
    launches, real = [], Launch.run

    def run(launch, *args, **options):
        program = launch.kernel.program
        allocations = [
            (each.address, content_of(each), copy_of(each.undefined), each.read_only)
            for each in program.memory
            if each is not program.allocation and is_argument(each, launch)
        ]
        launches.append(
            {
                "listing": program.code.listing,
                "lowered_ir": program.code.lowered_ir,
                "kernel": launch.kernel.name,
                "grid": launch.grid,
                "block": launch.block,
                "lds": launch.dynamic_lds,
                "arguments": launch.arguments,
                "allocations": allocations,
            }
        )
        return real(launch, *args, **options)

    with mock.patch.object(Launch, "run", run):
        yield
    path.write_bytes(pickle.dumps(launches))


def is_argument(allocation, launch):
    words = (each[at : at + 8] for each in launch.arguments for at in range(0, len(each), 8))
    return any(allocation.distance(int.from_bytes(word, "little")) == 0 for word in words)


def content_of(allocation):
    return np.frombuffer(ctypes.string_at(allocation.address, allocation.size), np.uint8)


def copy_of(states):
    return None if states is None else states.copy()


def record_problem(problem, case, path):
    """Needs a process of its own, as every task calls its module `reference`."""
    root = ROOT / "problems" / problem
    subprocess.run(
        [sys.executable, "-m", "hipsmith", "render", "tuned"],
        cwd=root,
        check=True,
        capture_output=True,
    )
    bench = Bench(Options(), root)
    bench.backend.load(root / "submissions/tuned.py")
    with recording(path):
        assert bench.run(bench.workspace.parse_case(case), sanitize=False).right


def record(folder):
    """The recordings for the table of rates, and those for the table of cores, by name."""
    bench, rates, cores = Bench(Options()), {}, {}
    subjects = [(rates, name, path) for name, path in RATES.items()]
    subjects.append((cores, "grid_split: tickets", ROOT / "submissions/grid_split.py"))
    for table, name, path in subjects:
        if not path.exists():
            print(f"{name}: skipped, as {path.parent} is absent")
            continue
        bench.backend.load(path)
        table[name] = folder / path.stem
        with recording(table[name]):
            if not all(bench.run(case, sanitize=False).right for case in bench.workspace.cases):
                sys.exit(f"{name} is wrong")
    for name, (problem, case) in PROBLEMS.items():
        rates[name] = folder / problem
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(record_problem, (problem, case, rates[name]))
    bench.backend.load(SUPPORT / "atomics.py")
    for name, function in (
        ("split K: atomic adds", "atomic_gemm"),
        ("softmax in place", "in_place"),
    ):
        cores[name] = folder / function
        with recording(cores[name]):
            bench.backend.call(function, sanitize=False, timed=False)
    return rates, cores


class Replayer:
    def __init__(self, root):
        command = [sys.executable, "-P", SUPPORT / "replay.py"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, env=environment(root), **pipes)

    def run(self, path, sanitize, threads=1):
        request = {"path": str(path), "sanitize": sanitize, "threads": threads}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def least(key, *runners):
    """Each runner's fastest answer. They take turns."""
    rounds = [[runner() for runner in runners] for _ in range(RUNS)]
    return [min(answers, key=lambda answer: answer[key]) for answers in zip(*rounds, strict=True)]


def compare_rates(recordings, ours, theirs):
    print(f"{'one core':22}{'M instructions':>15}{'plain':>22}{'sanitized':>22}")
    print(f"{'':37}" + f"{'M a second':>12}{RELEASE:>10}" * 2)
    ratios = {False: [], True: []}
    for name, path in recordings.items():
        columns = ""
        for sanitize, found in ratios.items():
            runners = (lambda e=each, p=path, s=sanitize: e.run(p, s) for each in (ours, theirs))
            new, old = least("cpu", *runners)
            for key in ("memory", "instructions"):
                if new[key] != old[key]:
                    sys.exit(f"{name} differs in its {key} from {RELEASE}")
            found.append(old["cpu"] / new["cpu"])
            columns += f"{new['instructions'] / new['cpu'] / 1e6:12.1f}{found[-1]:9.2f}×"
        print(f"{name:22}{new['instructions'] / 1e6:15.1f}{columns}", flush=True)
    means = "".join(f"{statistics.geometric_mean(each):21.2f}×" for each in ratios.values())
    print(f"{'geometric mean':37}{means}")
    print(
        f"{'least (sanitized: ≥ 2)':37}"
        + "".join(f"{min(each):21.2f}×" for each in ratios.values())
    )


def compare_cores(recordings, ours):
    print(f"\n{'2 cores against 1 (≥ 1.5)':26}{'plain':>11}{'sanitized':>11}")
    for name, path in recordings.items():
        columns = ""
        for sanitize in (False, True):
            runners = (lambda n=count, p=path, s=sanitize: ours.run(p, s, n) for count in (1, 2))
            one, two = least("wall", *runners)
            if any(one[key] != two[key] for key in ("memory", "findings", "instructions")):
                sys.exit(f"{name} depends on the number of threads")
            columns += f"{one['wall'] / two['wall']:10.2f}×"
        print(f"{name:26}{columns}", flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        rates, cores = record(Path(folder))
        ours, theirs = Replayer(ROOT), Replayer(release_root())
        with ours.process, theirs.process:
            compare_rates(rates, ours, theirs)
            compare_cores(cores, ours)


if __name__ == "__main__":
    main()
