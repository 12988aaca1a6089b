"""`make run` from a fresh clone with an empty cache, beside the last release.

It needs the package index, several minutes and 5 GB. pip's own cache serves both, if it has one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import cpu_seconds
from support.release import RELEASE, ROOT

NAMES = ("seconds", "seconds of CPU time", "lines of output", "megabytes in .venv")
TARGET = 0.5


def make_run(revision):
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "clone")
        subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "-q", revision], check=True)
        variables = os.environ | {"HIPSMITH_CACHE": str(Path(folder, "cache"))}
        command = ["make", "-C", clone, "run", f"PYTHON={Path(sys.executable).resolve()}"]
        started, used = time.perf_counter(), cpu_seconds()
        output = subprocess.check_output(command, env=variables, stderr=subprocess.STDOUT)
        seconds = time.perf_counter() - started
        size = sum(file.lstat().st_size for file in (clone / ".venv").rglob("*"))
        return seconds, cpu_seconds() - used, output.count(b"\n"), size / 1e6


def main():
    print(f"{'make run':22}{RELEASE:>9}{'now':>7}{'ratio':>7}   (target {TARGET} for seconds)")
    for name, old, new in zip(NAMES, make_run(RELEASE), make_run("HEAD"), strict=True):
        print(f"{name:22}{old:9.0f}{new:7.0f}{new / old:7.2f}")


if __name__ == "__main__":
    main()
