"""On an H100 or H200: the `hopper` recipe beside cuBLAS, Triton, eager torch and an empty kernel.

All take turns under the official protocol, and all results are checked. cuBLAS is spared most of
the task: it gets both operands already quantised and turned back into bf16.
"""

import argparse
import functools
import multiprocessing
import os
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from hipsmith import Options, Workspace, resolve_submission
from hipsmith.run import sampling
from hipsmith.run.backends.selection import may_have_gpu

WORKSPACE = Workspace.find(Path(__file__).parent.parent)
TARGET, WORST_TARGET = 0.66, 0.90  # of cuBLAS's time: the geometric mean, and the worst shape
SIFTING = sampling.Budget(samples=8, summed_us=1e6)
FINALISTS = 5

sys.path.append(str(WORKSPACE.root))


def shape_of(case):
    return case["m"], case["n"], case["k"]


def measure(calls, budget, flush):
    from hipsmith.run.backends.gpu.stopwatch import time_cold

    samplers = [lambda call=call: time_cold(call, flush)[1] for call in calls.values()]
    return dict(
        zip(calls, map(statistics.fmean, sampling.take_turns(samplers, budget)), strict=True)
    )


def check(name, data, call):
    import reference

    passed, message = reference.check_implementation(data, call())
    if not passed:
        sys.exit(f"{name} is wrong: {message}")


def contestants(case, hopper, tiling):
    import torch
    from rivals import fused_triton

    import reference

    data = reference.generate_input(**case)
    a, b = (reference.dequantize(*reference.quantize(x)).bfloat16() for x in data[:2])
    calls = {
        "hopper": functools.partial(hopper, data),
        "cuBLAS": functools.partial(torch.mm, a, b.T),
        "Triton": fused_triton.prepare(data, tiling),
        "eager torch": functools.partial(reference.ref_kernel, data),
    }
    for name, call in calls.items():
        check(name, data, call)
    calls["empty kernel"] = fused_triton.nothing[(1,)]
    calls["empty kernel"]()
    return calls


def builds(case, tiling):
    """Run a tiling once, which leaves it in Triton's cache. Some need too much shared memory."""
    import triton
    from rivals import fused_triton

    import reference

    try:
        fused_triton.prepare(reference.generate_input(**case), tiling)()
    except triton.OutOfResources:
        return False
    return True


def tune_triton(cases, flush):
    from rivals import fused_triton

    import reference

    trials = [(case, each) for case in cases for each in fused_triton.tilings(*shape_of(case))]
    with ProcessPoolExecutor(min(os.cpu_count(), 16), multiprocessing.get_context("spawn")) as pool:
        built = list(pool.map(builds, *zip(*trials, strict=True)))

    winners = {}
    for case in cases:
        data = reference.generate_input(**case)
        tilings = [each for (of, each), ok in zip(trials, built, strict=True) if ok and of == case]
        calls = {tiling: fused_triton.prepare(data, tiling) for tiling in tilings}
        for tiling, call in calls.items():
            check(tiling, data, call)
        fastest = sorted(calls, key=measure(calls, SIFTING, flush).get)[:FINALISTS]
        times = measure({tiling: calls[tiling] for tiling in fastest}, sampling.RANKED, flush)
        winners[shape_of(case)] = best = min(times, key=times.get)
        print(f"{shape_of(case)}: {best}, {times[best]:.2f} µs, best of {len(calls)}", flush=True)
    return winners


def print_row(label, times):
    cells = "".join(f"{time:14.2f}" for time in times.values())
    print(f"{label:20}{cells}{times['hopper'] / times['cuBLAS']:16.2f}×", flush=True)


def compare(hopper, tilings, flush):
    rows = []
    for case in WORKSPACE.benchmarks:
        calls = contestants(case, hopper, tilings[shape_of(case)])
        if not rows:
            measure(calls, sampling.BENCHMARK_WARM_UP, flush)
            names = "".join(f"{name:>14}" for name in calls)
            print(f"{'m, n, k':20}{names}{'hopper / cuBLAS':>17}")
        rows.append(measure(calls, sampling.BENCHMARK, flush))
        print_row(", ".join(map(str, shape_of(case))), rows[-1])

    means = {name: statistics.geometric_mean(row[name] for row in rows) for name in rows[0]}
    print_row("geometric mean", means)
    ahead = sum(row["hopper"] < row["Triton"] for row in rows)
    worst = max(row["hopper"] / row["cuBLAS"] for row in rows)
    print(f"target {TARGET:.2f}× cuBLAS; worst shape {worst:.2f}× (target {WORST_TARGET:.2f}×)")
    print(f"ahead of Triton on {ahead} of {len(rows)} (target all)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flush", type=float, metavar="GIB", help="as for `hipsmith bench`")
    parser.add_argument("--tune-triton", action="store_true", help="search its tilings first")
    arguments = parser.parse_args()
    if not may_have_gpu():
        print("skipped: this benchmark needs an H100 or H200")
        return

    import torch
    from hipsmith.run.backends.gpu.backend import GpuBackend
    from hipsmith.run.backends.gpu.stopwatch import flush_bytes
    from hipsmith.run.backends.interface import import_kernel

    machine = GpuBackend(WORKSPACE, Options(flush_gib=arguments.flush)).machine()
    if machine.architecture != "sm_90":
        print(f"skipped: this benchmark needs an H100 or H200, not {machine.device}")
        return

    from rivals import fused_triton

    flush = flush_bytes(torch.cuda.get_device_properties().total_memory, arguments.flush)
    cases = WORKSPACE.benchmarks
    tilings = tune_triton(cases, flush) if arguments.tune_triton else fused_triton.TUNED
    print(f"{machine.device}, µs, measured after a flush of {machine.versions['flush']}")
    compare(import_kernel(resolve_submission(WORKSPACE, "hopper")), tilings, flush)


if __name__ == "__main__":
    main()
