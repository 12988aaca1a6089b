"""Each kernel's time from torch's profiler, and its counters from `ncu`."""

import csv
import json
import math
import re
import statistics
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from hipsmith.run.backends.gpu.stopwatch import time_cold
from hipsmith.run.backends.gpu.tools import Calls, find_tool, watch
from hipsmith.run.card_profile import Counters, KernelTime

CALLS = 20
_MARK = "hipsmith call"
_PROBE_BYTES = 2**30
_REGISTER_GRANULE = 8  # for each thread
_SHARED_FOR_THE_DRIVER = 1024  # bytes in each block
_METRICS = (
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "lts__t_sector_hit_rate.pct",
    "sm__throughput.avg.pct_of_peak_sustained_elapsed",
)

Event = dict[str, Any]


def trace(
    call: Callable[[], object], cold: Callable[[Callable[[], object]], object]
) -> list[Event]:
    """The profiler's events of several calls, each of which `cold` makes after a flush."""

    def marked() -> None:
        with torch.profiler.record_function(_MARK):
            call()

    with warnings.catch_warnings(action="ignore"), torch.profiler.profile() as profiler:
        for _ in range(CALLS):
            cold(marked)
    with tempfile.TemporaryDirectory() as folder:
        profiler.export_chrome_trace(str(file := Path(folder, "trace.json")))
        events: list[Event] = json.loads(file.read_bytes())["traceEvents"]
    return events


def launches_in(events: list[Event]) -> list[Event]:
    """What the card did at the request of the marked calls, and not of the flush, in order."""
    marks = [e for e in events if e.get("cat") == "user_annotation" and e["name"] == _MARK]
    requested = {
        event["args"]["correlation"]
        for event in events
        if event.get("cat") in ("cuda_runtime", "cuda_driver")
        and any(0 <= event["ts"] - mark["ts"] <= mark["dur"] for mark in marks)
    }
    work = (e for e in events if e.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"))
    return sorted((e for e in work if e["args"]["correlation"] in requested), key=lambda e: e["ts"])


def kernel_times(launches: list[Event], card: Any) -> dict[str, KernelTime]:
    by_name = defaultdict(list)
    for launch in launches:
        by_name[launch["name"]].append(launch)
    return {name: _summarise(each, card) for name, each in by_name.items()}


def _summarise(launches: list[Event], card: Any) -> KernelTime:
    longest = max(launches, key=lambda launch: launch["dur"])
    facts, time_us = longest["args"], sum(launch["dur"] for launch in launches) / CALLS
    kernel = KernelTime(_short(longest["name"]), len(launches) / CALLS, round(time_us, 3))
    kernel.grid, kernel.block = facts.get("grid", []), facts.get("block", [])
    if registers := facts.get("registers per thread"):  # ROCm's profiler does not tell
        kernel.registers, kernel.shared_bytes = registers, facts["shared memory"]
        threads = math.ceil(math.prod(kernel.block) / card.warp_size) * card.warp_size
        allotted = math.ceil(registers / _REGISTER_GRANULE) * _REGISTER_GRANULE
        shared = facts["shared memory"] + _SHARED_FOR_THE_DRIVER
        blocks = {
            "threads": card.max_threads_per_multi_processor // threads,
            "registers": card.regs_per_multiprocessor // (allotted * threads),
            "shared memory": card.shared_memory_per_multiprocessor // shared,
            "the grid": math.ceil(math.prod(kernel.grid) / card.multi_processor_count),
        }
        fewest = min(blocks.values())
        kernel.limited_by = " and ".join(name for name in blocks if blocks[name] == fewest)
        kernel.occupancy = max(fewest, 1) * threads / card.max_threads_per_multi_processor
    return kernel


def _short(name: str) -> str:
    """Without the return type and the parameters."""
    name = name.removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.sub(r"(?<! )\(.*", "", name)[:100]


def memory_limit_gb_s() -> float:
    source = torch.rand(_PROBE_BYTES // 4, device="cuda")
    copy = torch.empty_like(source)
    probes: dict[int, Callable[[], object]] = {1: source.sum, 2: lambda: copy.copy_(source)}
    return max(
        passes * _PROBE_BYTES / time_cold(probe, _PROBE_BYTES)[1] / 1e3
        for passes, probe in probes.items()
        for _ in range(5)
    )


def add_counters(kernels: dict[str, KernelTime], launches: list[Event], calls: Calls) -> str | None:
    """Have `ncu` count one call. Returns the reason if it cannot."""
    if (tool := find_tool("ncu")) is None:
        return "ncu is not installed"
    options = ("--clock-control=none", "--profile-from-start=off", "--page=raw", "--csv")
    output = watch([tool, *options, "--print-units=base", f"--metrics={','.join(_METRICS)}"], calls)
    table = csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    rows = [row for row in table if (row.get("ID") or "").isdecimal()]
    # The two tools spell names differently, so launches are matched by their order.
    names = [launch["name"] for launch in launches if launch["cat"] == "kernel"]
    if len(rows) * CALLS != len(names):
        errors = re.findall(r"==ERROR== (.*)", output)
        return f"ncu says: {errors[0]}" if errors else "ncu saw other launches than the profiler"
    for name in set(names):
        own = [row for each, row in zip(names, rows, strict=False) if each == name]
        try:
            columns = [[float(row[metric].replace(",", "")) for row in own] for metric in _METRICS]
        except (KeyError, ValueError):
            return "ncu has no such counters for this card"
        read, written, conflicts = map(sum, columns[:3])
        occupancy, hits, load = (statistics.fmean(column) / 100 for column in columns[3:])
        kernels[name].counters = Counters(read + written, occupancy, hits, load, conflicts)
    return None
