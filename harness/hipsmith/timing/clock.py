"""The observer that turns the launches of one call into an estimated time."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Fault, Launch, Report
from hipsmith.errors import CannotJudgeError
from hipsmith.timing.model import Model, Values
from hipsmith.timing.native import LINE_BYTES
from hipsmith.timing.trace import Trace

MOST_TRACE_BYTES = 2**30


@dataclass(frozen=True)
class Estimate:
    time_us: float
    scenarios_us: dict[str, float] = field(default_factory=dict)


class Clock:
    """Pass it to each launch of one call, and then ask for the estimate.

    Caches start cold. If `existing` lists the allocations from before the call, any other was
    written during it, and so is in the Infinity Cache.
    """

    def __init__(self, existing: Iterable[Allocation] | None = None) -> None:
        self.traces: list[Trace] = []
        self.synchronized = False  # set it if the call's host code waited for the GPU
        self._existing = None if existing is None else set(existing)
        self._cached: dict[Allocation, NDArray[np.uint8]] = {}
        self._bytes_left = MOST_TRACE_BYTES

    def begin(self, launch: Launch) -> int:
        self._cached = {each: self._lines_of(each) for each in launch.kernel.program.memory}
        self.traces.append(Trace(launch, self._cached, max(self._bytes_left, 0)))
        return self.traces[-1].address

    def end(self, launch: Launch, reports: Sequence[Report]) -> Iterable[Fault]:
        self._bytes_left -= self.traces[-1].summary.bytes
        return ()

    def estimate(
        self, model: Model | None = None, *, scenarios: bool = True, threads: int | None = None
    ) -> Estimate:
        """The time between two events around the call. `threads` changes nothing but the wait."""
        if self._bytes_left < 0:
            raise CannotJudgeError(
                f"the call is too long to time: its trace is past {MOST_TRACE_BYTES >> 30} GiB"
            )
        if not all(trace.summary.workgroups for trace in self.traces):
            raise CannotJudgeError("a kernel that was stopped has no time")
        model, threads = model or Model(), threads or len(os.sched_getaffinity(0))
        varied = model.scenarios() if scenarios else {}
        settings = [model.values, *varied.values()]
        launches = []
        for trace in self.traces:
            costs, *variants = map(trace.costs, settings)
            launches.append(trace.cycles(costs, variants, threads))
        time, *others = (
            self._call_us(values, [cycles[index] for cycles in launches])
            for index, values in enumerate(settings)
        )
        return Estimate(time, dict(zip(varied, others, strict=True)))

    def _call_us(self, values: Values, launches: Sequence[int]) -> float:
        added = sum(launch_us(values, each, is_first=not at) for at, each in enumerate(launches))
        return round(values["idle_us"] + added + self.synchronized * values["synchronize_us"], 4)

    def _lines_of(self, allocation: Allocation) -> NDArray[np.uint8]:
        if allocation in self._cached:
            return self._cached[allocation]
        is_fresh = self._existing is not None and allocation not in self._existing
        return np.full(math.ceil(allocation.size / LINE_BYTES), is_fresh, np.uint8)


def running_us(values: Values, cycles: float) -> float:
    """From a launch's packet to a moment of its replay."""
    return (values["first_wave_ns"] + cycles / values["clock_ghz"]) / 1000


def launch_us(values: Values, cycles: int, *, is_first: bool) -> float:
    """What a launch adds to its call.

    The command processor's own work runs alongside the kernel and hides part of a short one: an
    empty kernel takes 5.8 µs, and one with several trips to memory only 6.1. Both sides jitter,
    so the mean of many samples is a rounded maximum of the two.
    """
    overlapped = math.cbrt(values["launch_us"] ** 3 + running_us(values, cycles) ** 3)
    return (
        overlapped if is_first else overlapped + values["further_launch_us"] - values["launch_us"]
    )
