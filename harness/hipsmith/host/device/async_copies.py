"""Copies between the device and pinned memory for which the host has not waited yet.

Such a copy is made at once, like all work. But until the host waits, it still sees the old bytes
of the destination, as it would on a GPU that is busy.
"""

import contextlib
import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hipsmith.host.device.contents import Bytes, bytes_at


@dataclass
class _Copy:
    started: float
    addresses: range  # on the host
    owner: object  # of that memory, which must outlast the copy
    other_bytes: Bytes | None  # for a copy to the host: those that are out of sight at the moment


class AsyncCopies:
    def __init__(self) -> None:
        self._copies: list[_Copy] = []

    def add(self, address: int, size: int, owner: object, *, to_host: bool) -> None:
        """Call it inside `arrived`, just before the copy is made."""
        before = bytes_at(address, size).copy() if to_host else None
        self._copies.append(_Copy(time.monotonic(), range(address, address + size), owner, before))

    @contextlib.contextmanager
    def arrived(self) -> Iterator[None]:
        """For the device's own work, which comes after the copies."""
        _swap(self._copies)
        try:
            yield
        finally:
            _swap(reversed(self._copies))

    def finish(self, until: float = math.inf) -> None:
        """Those that started before that time, such as an event's."""
        with self.arrived():
            self._copies = [each for each in self._copies if each.started > until]

    def races_with(self, address: int, size: int, *, writes: bool) -> bool:
        """Whether an access by the host would."""
        return any(
            address < each.addresses.stop and each.addresses.start < address + size
            for each in self._copies
            if writes or each.other_bytes is not None
        )


def _swap(copies: Iterable[_Copy]) -> None:
    for copy in copies:
        if copy.other_bytes is not None:
            memory = bytes_at(copy.addresses.start, len(copy.addresses))
            memory[:], copy.other_bytes = copy.other_bytes, memory.copy()
