"""On a GPU: does `diff` tell noise from a 5% slowdown, and how fast does a rendered file build?

The submission is benched eleven times, each by a worker of its own, and each run is compared with
the one before. Then twice eleven copies take turns, and each is compared with the next. A copy
whose kernels first spin for 5% of the mean time plays the slowdown.
"""

import argparse
import contextlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hipsmith import Options, Session, Workspace, resolve_submission
from hipsmith.results import Store
from hipsmith.results.compare import Side, compare
from hipsmith.run.backends.selection import may_have_gpu

WORKSPACE = Workspace.find(Path(__file__).parent.parent)
RUNS = 11
SLOWDOWN = 0.05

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
    return ratio.verdict


def separate_runs(path, scratch, store, options):
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(Session(WORKSPACE, options)) for _ in range(RUNS)]
        for session in sessions:  # no worker may still be starting while another measures
            session.evaluate(path, [])
        runs = [bench(session, [path], store)[0] for session in sessions]
        print(f"{runs[0].device}, measured: {' '.join(f'{run.score_us:.3f}' for run in runs)} µs")
        verdicts = [show("itself, separate runs", *pair) for pair in itertools.pairwise(runs)]
        print(f"{verdicts.count('within noise')} of {len(verdicts)} within noise (target 9)")

        slow = scratch / "slowed.py"
        slow.write_text(slowed(path.read_text(), SLOWDOWN * runs[-1].score_us))
        show("slowed, separate runs", runs[-1], *bench(sessions[0], [slow], store))


def taking_turns(path, scratch, store, options):
    with Session(WORKSPACE, options) as session:
        slow = scratch / "slowed.py"
        slow.write_text(
            slowed(path.read_text(), SLOWDOWN * bench(session, [path], store)[0].score_us)
        )
        verdicts = []
        for _ in range(2):
            *runs, planted = bench(session, [path] * RUNS + [slow], store)
            verdicts += [show("itself, taking turns", *pair) for pair in itertools.pairwise(runs)]
            show("slowed, taking turns", runs[0], planted)
        print(f"{verdicts.count('within noise')} of {len(verdicts)} within noise (target 19)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("submission", nargs="?", default="hopper")
    parser.add_argument("--keep", type=Path, help="a folder for the records")
    parser.add_argument("--flush", type=float, metavar="GIB", help="as for `hipsmith bench`")
    parser.add_argument("--only", choices=["separate", "turns"], help="one of the two halves")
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
        options = Options(backend="gpu", flush_gib=arguments.flush)
        for name, measure in {"separate": separate_runs, "turns": taking_turns}.items():
            if arguments.only in (None, name):
                measure(path, Path(scratch), arguments.keep and Store(arguments.keep), options)
        print(
            f"build: {rendered.result():.1f} s, or {heavy.result():.1f} s with torch's headers: "
            f"{rendered.result() / heavy.result():.2f}× (target 0.2)"
        )


if __name__ == "__main__":
    main()
