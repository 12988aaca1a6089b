"""One launch's recording, and its replays."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Launch
from hipsmith.timing.model import Values
from hipsmith.timing.native import DIES, Costs, Job, Region, Summary, library

_ALL_ENGINES, _ENGINES_OF_FIRST_DIE = 0xFFFFFFFF, 0x01010101
_ALONE = (1.0, 1.0, 1.0)


class Trace:
    """`cached` marks each allocation's lines that are in the Infinity Cache, and is kept so."""

    def __init__(
        self, launch: Launch, cached: Mapping[Allocation, NDArray[np.uint8]], most_bytes: int
    ) -> None:
        self.launch = launch
        regions = [Region(each.address, lines.ctypes.data) for each, lines in cached.items()]
        array = (Region * len(regions))(*regions)
        self.address: int = library().hipsmith_trace_new(array, len(array), most_bytes)
        self.handle = ctypes.c_void_p(self.address)
        weakref.finalize(self, library().hipsmith_trace_free, self.handle)

    @property
    def summary(self) -> Summary:
        summary = Summary()
        library().hipsmith_trace_summarize(self.handle, ctypes.byref(summary))
        return summary

    def costs(self, values: Values) -> Costs:
        """What this launch never does is free, so that varying it needs no replay."""
        costs, summary = Costs.of(values, max(self.launch.workgroups_per_unit, 1)), self.summary
        costs.atomic *= summary.has_atomics
        costs.lds_float_atomic *= summary.has_lds_float_atomics
        costs.fence *= summary.has_fences
        return costs

    def cycles(self, costs: Costs, variants: Sequence[Costs], threads: int) -> list[int]:
        """From the first wave's start to the last store's arrival: by `costs`, then by `variants`.

        A variant replays only the shader engine that ended last, a 32nd of the chip, on its share
        of what its die's engines have in common. The whole gains what that engine gains.
        """
        summary = self.summary
        dies = [_ENGINES_OF_FIRST_DIE << die for die in range(min(DIES, summary.workgroups))]
        groups = [_ALL_ENGINES] if summary.couples_dies else dies
        jobs = self._replay([Job(costs, engines, _ALONE) for engines in groups], threads)
        whole = max(jobs, key=lambda job: job.end)
        if not variants:
            return [whole.end]

        engine = 1 << whole.last_engine
        (alone,) = self._replay([Job(costs, engine, _ALONE)], threads)
        demands = zip(whole.demand, alone.demand, strict=True)
        crowding = tuple(die / own if own else 1.0 for die, own in demands)
        keys = [bytes(each) for each in (costs, *variants)]
        jobs = [Job(Costs.from_buffer_copy(key), engine, crowding) for key in dict.fromkeys(keys)]
        ends = {bytes(job.costs): job.end for job in self._replay(jobs, threads)}
        return [max(whole.end + ends[key] - ends[keys[0]], 0) for key in keys]

    def _replay(self, jobs: list[Job], threads: int) -> list[Job]:
        array = (Job * len(jobs))(*jobs)
        library().hipsmith_replay(self.handle, array, len(jobs), threads)
        return list(array)
