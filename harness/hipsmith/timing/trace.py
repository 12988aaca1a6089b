"""One launch's recording, and its replays."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Launch
from hipsmith.timing.model import Values
from hipsmith.timing.native import DIES, Costs, Job, Region, Summary, library

_ALL_DIES = 2**DIES - 1


class Trace:
    """`cached` marks each allocation's lines that are in the Infinity Cache, and is kept so."""

    def __init__(
        self, launch: Launch, cached: Mapping[Allocation, NDArray[np.uint8]], most_bytes: int
    ) -> None:
        self.launch = launch
        regions = [Region(each.address, lines.ctypes.data) for each, lines in cached.items()]
        array = (Region * len(regions))(*regions)
        places = max(launch.workgroups_per_unit, 1)
        self.address: int = library().hipsmith_trace_new(array, len(array), places, most_bytes)
        self.handle = ctypes.c_void_p(self.address)
        weakref.finalize(self, library().hipsmith_trace_free, self.handle)

    @property
    def summary(self) -> Summary:
        summary = Summary()
        library().hipsmith_trace_summarize(self.handle, ctypes.byref(summary))
        return summary

    def cycles(self, values: Values, variants: Sequence[Values], threads: int) -> list[int]:
        """From the first wave's start to the last store's arrival: by `values`, then by `variants`.

        The variants replay only the die that ended last, and shift the whole by what it gains.
        """
        summary, costs = self.summary, Costs.of(values)
        groups = [_ALL_DIES] if summary.couples_dies else [1 << die for die in range(DIES)]
        jobs = [Job(costs, dies) for dies in groups[: summary.workgroups]]
        whole = max(self._replay(jobs, threads), key=lambda job: job.end)

        keys = [self._key(Costs.of(each), summary) for each in (values, *variants)]
        ends = {} if summary.couples_dies and variants else {keys[0]: whole.end}
        fresh = [key for key in dict.fromkeys(keys) if key not in ends]
        jobs = [Job(Costs.from_buffer_copy(key), 1 << whole.last_die) for key in fresh]
        ends |= {key: job.end for key, job in zip(fresh, self._replay(jobs, threads), strict=True)}
        return [max(whole.end + ends[key] - ends[keys[0]], 0) for key in keys]

    def _replay(self, jobs: list[Job], threads: int) -> list[Job]:
        array = (Job * len(jobs))(*jobs)
        library().hipsmith_replay(self.handle, array, len(jobs), threads)
        return list(array)

    @staticmethod
    def _key(costs: Costs, summary: Summary) -> bytes:
        """Equal for costs that differ only in what this launch never does."""
        costs.atomic *= summary.has_atomics
        costs.lds_float_atomic *= summary.has_lds_float_atomics
        costs.fence *= summary.has_fences
        return bytes(costs)
