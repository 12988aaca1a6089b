"""The time that `tune` takes to come within 1% of the best estimate, beside the last release.

Both search the release's workspace from its untuned `shared_a` recipe, with the default number of
trials and two jobs, and with nothing of it in the build cache. Time is CPU time, from the command's
start until the study holds a judged candidate that is good enough.

Each side has its own timing model, so its best on a shape is the lowest estimate that any of its
runs found. A shape's time is that of all seeds, the whole run for a seed that never got there,
divided by the number of seeds that did. A side that finds better kernels thus sets itself a harder
goal, so the last column gives today's search the release's best kernel as its goal instead.
"""

import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from commands import HIPSMITH, cpu_seconds, edit
from support.release import RELEASE, ROOT, environment, release_root

# With K=512 the untuned recipe is within 1% already, and both sides take as long to judge it.
SHAPES = ("m=16,n=2112,k=7168", "m=64,n=7168,k=2048", "m=256,n=3072,k=1536")
CASES = [word for shape in SHAPES for word in ("--case", shape)]
SEEDS = 3
WITHIN, TARGET = 1.01, 0.33


@dataclass
class Run:
    workspace: Path
    seconds: float
    candidates: int
    judged: dict[str, list[tuple[float, float]]]  # for each shape: CPU seconds so far, and µs

    def best(self, shape):
        return min(estimate for _, estimate in self.judged[shape])


def hipsmith(code, *args, cwd=None):
    command = [*HIPSMITH, *map(str, args)]
    return subprocess.run(command, cwd=cwd, env=environment(code), capture_output=True, check=True)


def tree_seconds(root):
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def judged_in(workspace):
    """The shape and the estimate of each judged candidate, by its place in the studies."""
    return {
        (study, number): (outcome["case"].partition(",seed")[0], outcome["time_us"])
        for study in workspace.glob(".hipsmith/studies/*.jsonl")
        for number, outcome in enumerate(map(json.loads, study.read_text().split("\n")[:-1]))
        if outcome["status"] == "timed"
    }


def search(code, workspace, seed):
    hipsmith(release_root(), "init", workspace)
    hipsmith(code, "bench", "shared_a", *CASES, "--backend", "emu", cwd=workspace)  # references
    edit(workspace)
    options = ["--backend", "emu", "--jobs", "2", "--seed", str(seed), "--json"]
    command, before = [*HIPSMITH, "tune", "shared_a", *CASES, *options], cpu_seconds()
    seen = {}  # the CPU time at which each judged candidate appeared
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, cwd=workspace, env=environment(code), **pipes) as run:
        while run.status() != psutil.STATUS_ZOMBIE:
            if new := judged_in(workspace).keys() - seen.keys():
                seen |= dict.fromkeys(new, tree_seconds(run))
            time.sleep(0.2)
        candidates = json.load(run.stdout)["judged"]
    seconds, judged = cpu_seconds() - before, {shape: [] for shape in SHAPES}
    for place, (shape, estimate) in judged_in(workspace).items():
        judged[shape].append((seen.get(place, seconds), estimate))
    return Run(workspace, seconds, candidates, judged)


def time_to(goal, runs, shape):
    hits = [[at for at, us in run.judged[shape] if us <= goal * WITHIN] for run in runs]
    spent = sum(min(each, default=run.seconds) for each, run in zip(hits, runs, strict=True))
    return spent / count if (count := sum(map(bool, hits))) else math.inf


def estimate_today(run, shape):
    """Of the kernel that a run of the release chose."""
    options = ["--case", shape, "--backend", "emu", "--json"]
    report = json.loads(
        hipsmith(ROOT, "bench", "shared_a_best", *options, cwd=run.workspace).stdout
    )
    return report["cases"][0]["mean_us"]


def compare(shape, old, new):
    winner = min(old, key=lambda run: run.best(shape))
    goals = winner.best(shape), min(run.best(shape) for run in new), estimate_today(winner, shape)
    before, *now = (time_to(*each, shape) for each in zip(goals, (old, new, new), strict=True))
    cells = (f"{s:.0f} s to {us:.2f} µs" for s, us in zip((before, *now), goals, strict=True))
    print(f"{shape:22}", *(f"{cell:20}" for cell in cells))
    return [each / before for each in now]


def main(seeds=SEEDS):
    sides = {RELEASE: release_root(), "now": ROOT}
    runs = {name: [] for name in sides}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(seeds)):
            for name, code in sides.items():
                runs[name].append(run := search(code, Path(folder, f"{name}-{seed}"), seed))
                bests = ", ".join(f"{run.best(shape):.2f}" for shape in SHAPES)
                print(f"{name:8}{run.candidates} candidates in {run.seconds:.0f} s: {bests} µs")
        print(f"\n{'':22}", *(f"{each:20}" for each in (*sides, f"now, to {RELEASE}'s kernel")))
        ratios = [compare(shape, *runs.values()) for shape in SHAPES]
    own, same = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"ratio {own:.2f} (target {TARGET}); to the same kernel, {same:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
