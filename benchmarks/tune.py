"""How many candidates a minute `tune` compiles, sanitizes and times on the benchmark shapes."""

import json
import resource
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

TRIALS = 8  # for each of the six shapes
TARGET = 20


def hipsmith(*args):
    command = [sys.executable, "-m", "hipsmith", *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.stdout if result.returncode == 0 else sys.exit(result.stderr)


def main():
    hipsmith("cache", "warm")
    with tempfile.TemporaryDirectory() as folder:
        hipsmith("init", folder)
        # A new comment in the sources, so that no candidate is found in the build cache.
        with Path(folder, "kernels/common/problem.h").open("a") as header:
            header.write(f"// {secrets.token_hex()}\n")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        options = ("--trials", TRIALS, "--backend", "emu", "--jobs", 2, "--workspace", folder)
        report = json.loads(hipsmith("tune", "tuned", *options, "--json"))
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    rate = report["judged"] / report["seconds"] * 60
    print(f"{report['judged']} candidates in {report['seconds']:.0f} s and {cpu:.0f} s of CPU time")
    print(f"{rate:.0f} a minute with two jobs; target {TARGET}")


if __name__ == "__main__":
    main()
