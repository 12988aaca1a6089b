"""One launch's recording, and its replays."""

import ctypes
import weakref
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Launch
from hipsmith.timing.model import Values
from hipsmith.timing.native import DIES, GPU, TAKE_BYTES, Costs, Job, Region, Summary, library

_ENGINES_OF_FIRST_DIE = sum(1 << DIES * engine for engine in range(GPU.engines_per_die))
_ALL_ENGINES = (1 << DIES * GPU.engines_per_die) - 1
_ALONE = (1.0, 1.0, 1.0, 1.0)


class Trace:
    """`places` is how many of the launch's workgroups fit in a compute unit."""

    def __init__(self, address: int, places: int) -> None:
        self.address, self.places = address, places
        self.handle = ctypes.c_void_p(address)
        weakref.finalize(self, library().hipsmith_trace_free, self.handle)

    @staticmethod
    def unpack(packed: bytes, places: int) -> "Trace":
        return Trace(library().hipsmith_trace_unpack(packed), places)

    def pack(self) -> bytes:
        taken: list[bytes] = []
        take = TAKE_BYTES(lambda address, size: taken.append(ctypes.string_at(address, size)))
        library().hipsmith_trace_pack(self.handle, take)
        return taken[0]

    @property
    def summary(self) -> Summary:
        summary = Summary()
        library().hipsmith_trace_summarize(self.handle, ctypes.byref(summary))
        return summary

    def costs(self, values: Values) -> Costs:
        """What this launch never does is free, so that varying it needs no replay."""
        costs, summary = Costs.of(values, self.places), self.summary
        costs.atomic *= summary.has_atomics
        costs.atomic_turn *= summary.has_atomics
        costs.lds_float_atomic *= summary.has_lds_float_atomics
        costs.fence *= summary.has_fences
        costs.nt_eviction *= summary.has_nt_loads
        return costs

    def cycles_under(self, settings: Sequence[Values], threads: int) -> list[int]:
        costs, *variants = map(self.costs, settings)
        return self.cycles(costs, variants, threads)

    def cycles(self, costs: Costs, variants: Sequence[Costs], threads: int) -> list[int]:
        """From the first wave's start to the last store's arrival: by `costs`, then by `variants`.

        A variant replays only the shader engine that ended last, on its share of what
        its die's engines have in common. The whole gains what that engine gains.
        """
        return list(map(self.extrapolate, self._recorded_cycles(costs, variants, threads)))

    def extrapolate(self, cycles: int) -> int:
        """From the cycles of the recording, which may be a sample, to those of the launch."""
        summary = self.summary
        return int(max(cycles * summary.scale, summary.longest))

    def _recorded_cycles(self, costs: Costs, variants: Sequence[Costs], threads: int) -> list[int]:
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
        weight = tuple(die / own if own else 1.0 for die, own in demands)
        keys = [bytes(each) for each in (costs, *variants)]
        jobs = [Job(Costs.from_buffer_copy(key), engine, weight) for key in dict.fromkeys(keys)]
        ends = {bytes(job.costs): job.end for job in self._replay(jobs, threads)}
        return [max(whole.end + ends[key] - ends[keys[0]], 0) for key in keys]

    def _replay(self, jobs: list[Job], threads: int) -> list[Job]:
        array = (Job * len(jobs))(*jobs)
        library().hipsmith_replay(self.handle, array, len(jobs), threads)
        return list(array)


class LaunchTrace(Trace):
    """Records a launch, or a sample of it if it needs more than `budget` bytes.

    `cached` marks each allocation's lines that are in the Infinity Cache, and is kept so. Beside
    them, `flushed_lines` are still there from the evaluator's flush.
    """

    def __init__(
        self,
        launch: Launch,
        cached: Mapping[Allocation, NDArray[np.uint8]],
        flushed_lines: int,
        budget: int,
    ) -> None:
        self.launch, places = launch, max(launch.workgroups_per_unit, 1)
        regions = [Region(each.address, lines.ctypes.data) for each, lines in cached.items()]
        array = (Region * len(regions))(*regions)
        address = library().hipsmith_trace_new(array, len(array), budget, places, flushed_lines)
        super().__init__(address, places)
