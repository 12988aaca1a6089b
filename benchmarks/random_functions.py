"""Compares random C++ functions, compiled for gfx950 and emulated, with the same on the host.

Each function runs on 256 sets of inputs, at -O3 and at two lower levels. Results must have the same
bits. To see function 17: `python benchmarks/random_functions.py --show 17`.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hipsmith.emulator import opcode_names
from hipsmith.toolchain import Clang

# In place of this folder, whose `emulator.py` would hide the tests' package of that name.
sys.path.remove(str(Path(__file__).resolve().parent))
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from emulator.random_functions import check, source

FILE = 50  # functions compiled together
# Files take these in turn. Few get -O0, whose code is ten times as long.
LOWER_LEVELS = [
    ("-O0", "-O2"),
    *[("-O1", "-Os"), ("-O1", "-O2"), ("-Os", "-O2")] * 6,
    ("-O1", "-Os"),
]


def compare_file(first, end, clang):
    levels = ["-O3", *LOWER_LEVELS[first // FILE % len(LOWER_LEVELS)]]
    seeds = list(range(first, min(first + FILE, end)))
    return check.compare(seeds, levels, Clang.find(clang))


def compare_all(count, clang):
    total, firsts = check.Outcome(), range(0, count, FILE)
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [pool.submit(compare_file, first, count, clang) for first in firsts]
        for first, job in zip(firsts, jobs, strict=True):
            outcome = job.result()
            total.add(outcome)
            for disagreement in outcome.disagreements:
                print(disagreement, flush=True)
            if (first + FILE) % 500 == 0:
                print(f"{first + FILE:,} done", file=sys.stderr)
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5050, help="how many functions")
    parser.add_argument("--clang", type=Path, help="another compiler for the gfx950 side")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one function's source")
    options = parser.parse_args()
    if options.show is not None:
        print(source.program([options.show]))
        return

    known, start = opcode_names(), time.monotonic()
    # Gigabytes of builds that are used once would push everything else out of the user's cache.
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"HIPSMITH_CACHE": cache, "HIPSMITH_CACHE_LIMIT": "500M"}
        total = compare_all(options.count, options.clang)
    left_out = total.uncompiled
    print(
        f"{options.count - len(left_out):,} functions at 3 levels each: "
        f"{len(total.disagreements)} disagreements; "
        f"their code holds {len(total.opcodes)} of the emulator's {len(known):,} opcodes "
        f"({time.monotonic() - start:.0f} s)"
    )
    if left_out:
        print("left out, as the compiler crashes on them or gets them wrong:", *sorted(left_out))
    sys.exit(bool(total.disagreements) or len(total.uncompiled) > options.count // 100)


if __name__ == "__main__":
    main()
