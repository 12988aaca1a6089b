"""The observer that turns the launches of one call into an estimated time."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Fault, Launch, Report
from hipsmith.errors import CannotJudgeError
from hipsmith.timing.call import HostWork, call_us
from hipsmith.timing.margin import margin_of
from hipsmith.timing.model import Model, Values
from hipsmith.timing.native import CACHES, LINE_BYTES, Summary
from hipsmith.timing.trace import LaunchTrace
from hipsmith.transfer import Transfer

# Each launch may record into half of what its call has left, and is sampled if that is too little.
TRACE_BUDGET = 2**31
SMALLEST_BUDGET = 2**22


@dataclass(frozen=True)
class Estimate:
    time_us: float
    scenarios_us: dict[str, float] = field(default_factory=dict)
    margin_us: float | None = None  # to either side, which holds about 90% of real times
    untested: list[str] = field(default_factory=list)  # what makes the margin wider than usual


class Clock:
    """Pass it to each launch of one call, and then ask for the estimate.

    Caches start cold. If `existing` lists the allocations from before the call, any other that
    holds values was written during it, and so is in the Infinity Cache.
    """

    def __init__(self, existing: Iterable[Allocation] | None = None) -> None:
        self.traces: list[LaunchTrace] = []
        # The caller fills these three in.
        self.synchronized = False  # the call's host code waited for the GPU
        self.transfers: list[Transfer] = []
        self.allocations = 0
        self._existing = None if existing is None else set(existing)
        self._cached: dict[Allocation, NDArray[np.uint8]] = {}
        self._bytes_left = TRACE_BUDGET
        self._flushed_lines = CACHES.infinity_cache_bytes // LINE_BYTES

    @property
    def host(self) -> HostWork:
        return HostWork(tuple(self.transfers), self.allocations, self.synchronized)

    def begin(self, launch: Launch) -> int:
        self._cached = {each: self._lines_of(each) for each in launch.kernel.program.memory}
        budget = max(self._bytes_left // 2, SMALLEST_BUDGET)
        self.traces.append(LaunchTrace(launch, self._cached, self._flushed_lines, budget))
        return self.traces[-1].address

    def end(self, launch: Launch, reports: Sequence[Report]) -> Iterable[Fault]:
        summary = self.traces[-1].summary
        self._bytes_left -= summary.bytes
        self._flushed_lines = max(self._flushed_lines - summary.new_lines, 0)
        return ()

    def estimate(
        self, model: Model | None = None, *, scenarios: bool = True, threads: int | None = None
    ) -> Estimate:
        """The time between two events around the call. `threads` changes nothing but the wait."""
        if not all(trace.summary.workgroups for trace in self.traces):
            raise CannotJudgeError("a kernel that was stopped has no time")
        model, threads = model or Model(), threads or len(os.sched_getaffinity(0))
        varied = model.scenarios() if scenarios else {}
        settings = [model.values, *varied.values()]
        launches = [(each.summary, each.cycles_under(settings, threads)) for each in self.traces]
        return estimate_call(model.values, varied, launches, self.host)

    def _lines_of(self, allocation: Allocation) -> NDArray[np.uint8]:
        if allocation in self._cached:
            return self._cached[allocation]
        is_fresh = self._existing is not None and allocation not in self._existing
        is_written = allocation.undefined is None or not allocation.undefined[0]
        make = np.ones if is_fresh and is_written else np.zeros
        return make(math.ceil(allocation.size / LINE_BYTES), np.uint8)


def estimate_call(
    values: Values,
    scenarios: Mapping[str, Values],
    launches: Sequence[tuple[Summary, Sequence[int]]],
    host: HostWork,
) -> Estimate:
    """Each launch has its cycles under `values`, and then under each scenario."""
    time, *others = (
        call_us(setting, [cycles[index] for _, cycles in launches], host)
        for index, setting in enumerate([values, *scenarios.values()])
    )
    if not scenarios:
        return Estimate(time)
    times = dict(zip(scenarios, others, strict=True))
    summaries = [summary for summary, _ in launches]
    return Estimate(time, times, *margin_of(values, time, times, summaries))
