"""Calls that are kept as bytes, to be estimated under other constants without emulating them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from hipsmith.timing.call import HostWork
from hipsmith.timing.clock import Clock, Estimate, estimate_call
from hipsmith.timing.model import Model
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
    cycles = {
        (packed, places): Trace.unpack(zlib.decompress(packed), places).cycles_under(
            [model.values, *varied.values()], threads
        )
        for packed, places in {each for recording in recordings for each in recording.launches}
    }
    return [
        estimate_call(model.values, varied, [cycles[each] for each in call.launches], call.host)
        for call in recordings
    ]
