"""How many candidates a minute `tune` compiles, sanitizes and times, beside the last release.

Both search the release's own workspace, on the six benchmark shapes and with two jobs. They take
turns, and the ratio is that of their medians.
"""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from commands import RUNS, edit
from support.release import RELEASE, ROOT, environment, release_root

TRIALS = 8  # for each of the six shapes
TARGET = 1.5


def hipsmith(code, *args):
    command = [sys.executable, "-m", "hipsmith", *map(str, args)]
    done = subprocess.run(command, env=environment(code), capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else sys.exit(done.stderr)


def rate(name, code, trials):
    with tempfile.TemporaryDirectory() as folder:
        hipsmith(release_root(), "init", folder)
        edit(Path(folder))  # so that no candidate is found in the build cache
        common = ("--backend", "emu", "--workspace", folder)
        hipsmith(code, "cache", "warm")
        hipsmith(code, "bench", "tuned", *common)  # fills the cache with the references
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        search = ("--trials", trials, "--jobs", 2, "--json")
        report = json.loads(hipsmith(code, "tune", "tuned", *search, *common))
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    judged, seconds = report["judged"], report["seconds"]
    print(
        f"{name:8}{judged} candidates in {seconds:.0f} s and {cpu:.0f} s of CPU time: "
        f"{judged / seconds * 60:.0f} a minute"
    )
    return judged / seconds


def main(trials=TRIALS):
    sides = [(RELEASE, release_root()), ("now", ROOT)]
    rounds = [[rate(name, code, trials) for name, code in sides] for _ in range(RUNS)]
    before, now = map(statistics.median, zip(*rounds, strict=True))
    print(f"ratio {now / before:.2f} (target {TARGET})")


if __name__ == "__main__":
    main(*sys.argv[1:])
