"""Calls that are kept as bytes, to be estimated under other constants without emulating them."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from hipsmith.timing.call import HostWork
from hipsmith.timing.clock import Clock, Estimate, estimate_call
from hipsmith.timing.model import Model
from hipsmith.timing.native import Summary
from hipsmith.timing.trace import Trace


@dataclass(frozen=True)
class Recording:
    """One call. It pickles, but only the build that made it can replay it."""

    launches: tuple[tuple[bytes, int], ...]  # each trace, and the workgroups that fit in a unit
    host: HostWork

    @classmethod
    def of(cls, clock: Clock) -> "Recording":
        launches = ((zlib.compress(each.pack(), 1), each.places) for each in clock.traces)
        return cls(tuple(launches), clock.host)


def estimate_all(
    recordings: Sequence[Recording], model: Model, *, scenarios: bool, threads: int
) -> list[Estimate]:
    """A launch that several calls share is replayed once, and only one is unpacked at a time."""
    varied = model.scenarios() if scenarios else {}

    @functools.cache
    def replay(packed: bytes, places: int) -> tuple[Summary, list[int]]:
        trace = Trace.unpack(zlib.decompress(packed), places)
        return trace.summary, trace.cycles_under([model.values, *varied.values()], threads)

    return [
        estimate_call(model.values, varied, [replay(*each) for each in call.launches], call.host)
        for call in recordings
    ]
