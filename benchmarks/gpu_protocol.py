"""On a GPU: does `diff` tell noise from a 3% slowdown, and how fast does a rendered file build?

Seven copies of a file take turns with three whose kernels first spin for about 3% of their time.
That gives 21 pairs of copies, and 21 of a copy and a slowed one.
"""

import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from hipsmith import Options, Session, Workspace, resolve_submission
from hipsmith.results import Store
from hipsmith.results.compare import Side, compare
from hipsmith.run.backends.selection import may_have_gpu

WORKSPACE = Workspace.find(Path(__file__).parent.parent)
COPIES, SLOWED = 7, 3
SPIN_US = 0.26  # adds about 3% to hopper

TIME_BUILD = """
import runpy, sys, time, torch.utils.cpp_extension
started = time.perf_counter()
runpy.run_path(sys.argv[1])
print(time.perf_counter() - started)
"""


def build_seconds(text, folder):
    folder.mkdir()
    (folder / "submission.py").write_text(text)
    command = [sys.executable, "-c", TIME_BUILD, folder / "submission.py"]
    env = {**os.environ, "TORCH_EXTENSIONS_DIR": str(folder)}
    env["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    return float(subprocess.check_output(command, cwd=WORKSPACE.root, env=env).split()[-1])


def slowed(text, microseconds):
    import torch

    cycles = round(microseconds * torch.cuda.get_device_properties(0).clock_rate / 1e3)
    spin = f"for (const long long start = clock64(); clock64() - start < {cycles};) {{}}"
    planted, kernels = re.subn(r"__global__[^{;]*\{", lambda match: match[0] + spin, text)
    assert kernels, "the file has no kernel to slow down"
    return planted


def bench(session, paths, store):
    records = session.bench(paths, store=store)
    for record in records:
        if not record.passed:
            sys.exit(
                f"{record.submission.name} did not pass: {record.cannot_judge or record.findings}"
            )
    return records


def show(label, baseline, record):
    comparison = compare([Side("a", baseline), Side("b", record)])
    ratio = comparison.score.cells[1].ratio
    quiet = sum(row.cells[1].ratio.verdict == "within noise" for row in comparison.rows)
    low, high = ratio.interval
    print(
        f"{label:28}{ratio.value:.4f} ({low:.4f} to {high:.4f})  {ratio.verdict:14}"
        f"{quiet} of {len(comparison.rows)} cases within noise",
        flush=True,
    )
    return ratio.verdict, quiet == len(comparison.rows)


def taking_turns(workspace, path, slow, store, options):
    with Session(workspace, options) as session:
        records = bench(session, [path] * COPIES + [slow] * SLOWED, store)
    copies, others = records[:COPIES], records[COPIES:]
    print(f"{copies[0].device}: {copies[0].score_us:.3f} µs measured")
    itself = [show("itself", *pair) for pair in itertools.combinations(copies, 2)]
    planted = [show("slowed", *pair)[0] for pair in itertools.product(copies, others)]
    named = len(itself) - itself.count(("within noise", True))
    print(f"{named} of {len(itself)} self-diffs name any difference (target: at most 1)")
    print(f"{planted.count('slower')} of {len(planted)} find the slowdown (target: 19)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submission", nargs="?", default="hopper")
    parser.add_argument("--keep", type=Path, help="a folder for the records")
    parser.add_argument("--flush", type=float, metavar="GIB", help="as for `hipsmith bench`")
    parser.add_argument("--samples", type=int, default=1000, help="at most, for each case")
    parser.add_argument("--spin", type=float, default=SPIN_US, metavar="US", help="the slowdown")
    arguments = parser.parse_args()
    if not may_have_gpu():
        print("skipped: this benchmark needs a GPU")
        return

    path = resolve_submission(WORKSPACE, arguments.submission)
    text = path.read_text()
    with_headers = text.replace("no_implicit_headers=True", "no_implicit_headers=False")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        # The builds are over in the first minute or so, and use only the host's spare cores.
        rendered = pool.submit(build_seconds, text, Path(scratch, "rendered"))
        heavy = pool.submit(build_seconds, with_headers, Path(scratch, "headers"))
        options = Options(backend="gpu", flush_gib=arguments.flush, second_call=False)
        budget = replace(WORKSPACE.evaluator.benchmark, samples=arguments.samples)
        workspace = replace(WORKSPACE, evaluator=replace(WORKSPACE.evaluator, benchmark=budget))
        store = arguments.keep and Store(arguments.keep)
        (slow := Path(scratch, "slowed.py")).write_text(slowed(text, arguments.spin))
        taking_turns(workspace, path, slow, store, options)
        print(
            f"build: {rendered.result():.1f} s, or {heavy.result():.1f} s with torch's headers: "
            f"{rendered.result() / heavy.result():.2f}× (target 0.2)"
        )


if __name__ == "__main__":
    main()
