"""`bench` of all benchmarks of MLA and MoE on two cores, beside the GEMM's, from an empty cache.

The first run makes the inputs. Before the second, an edit changes the machine code of every kernel.
It needs 30 GB of disk. With the path of reference-kernels, it runs the official references instead.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from commands import HIPSMITH, KERNEL, cpu_seconds

# A task's folder among the official problems, and at most how many times the GEMM's it may take.
TASKS = {
    "amd-mxfp4-mm": ("mxfp4-mm", ""),
    "amd-mixed-mla": ("mixed-mla", 10),
    "amd-moe-mxfp4": ("moe-mxfp4", 15),
}


def edit(workspace):
    for template in workspace.glob("kernels/**/*.h*"):
        guard = rf"\1 if (blockIdx.z == {2**16 + secrets.randbelow(2**30)}) return;"
        template.write_text(KERNEL.sub(guard, template.read_text()))


def resident_bytes(process):
    """Of all its processes, mapped inputs included. Pages that they share count for each."""
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0


def bench(workspace):
    """Seconds, seconds of CPU time, and the peak of memory in GB."""
    started, used, peak = time.perf_counter(), cpu_seconds(), 0
    command = [*HIPSMITH, "bench", "tuned", "--backend", "emu"]
    with psutil.Popen(command, cwd=workspace, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"bench in {workspace.name} ended with exit {process.returncode}")
    return time.perf_counter() - started, cpu_seconds() - used, peak / 1e9


def main(official=None):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HIPSMITH_CACHE"] = f"{folder}/cache"
        subprocess.run([*HIPSMITH, "cache", "warm"], capture_output=True, check=True)
        for name, (problem, target) in TASKS.items():
            workspace = Path(folder, name)
            task = ["--task", name]
            if official and target:
                task = ["--from", Path(official, "problems/amd_202602", problem, "task.yml")]
            subprocess.run([*HIPSMITH, "init", workspace, *task], capture_output=True, check=True)
            first = bench(workspace)
            edit(workspace)
            rows.append((name, target, first, bench(workspace)))

    print(f"{'':16}{'first run':>16}{'after an edit':>16}{'over the GEMM':>16}{'':8}{'peak':>6}")
    print(f"{'':16}" + f"{'s':>8}{'CPU s':>8}" * 2 + f"{'wall':>8}{'CPU':>8}{'target':>8}{'GB':>6}")
    gemm = rows[0][3]
    for name, target, first, later in rows:
        figures = *first[:2], *later[:2], later[0] / gemm[0], later[1] / gemm[1]
        cells = "".join(f"{each:8.1f}" for each in figures)
        print(f"{name:16}{cells}{target:>8}{max(first[2], later[2]):6.1f}")
    print("targets: a first run of at most 180 s, and at most 8 GB")


if __name__ == "__main__":
    main(*sys.argv[1:])
