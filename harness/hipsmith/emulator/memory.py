"""The host memory that kernels may touch."""

import bisect
import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

GARBAGE = 0xFF  # NaN in every float format that has one
# The states of a byte in `Allocation.undefined`. The last has a bit for each half of the byte.
DEFINED, NEVER_WRITTEN, FROM_GARBAGE = 0, 1, 0b110
LINE_BYTES = 64


@dataclass(eq=False)
class Allocation:
    address: int
    size: int
    name: str
    # One byte for each byte, not 0 until something writes there. Kernels' stores clear it;
    # whoever else writes the memory clears the bytes that it wrote.
    undefined: NDArray[np.uint8] | None = field(default=None, repr=False)
    read_only: bool = False  # a store is allowed, with a warning
    owner: object = field(default=None, repr=False)  # kept alive as long as the allocation
    read_lines: NDArray[np.bool_] | None = field(default=None, repr=False)  # set by each read

    @property
    def end(self) -> int:
        return self.address + self.size

    def states(self, address: int, size: int) -> NDArray[np.uint8] | None:
        """Part of `undefined`, or None if all of that part is defined."""
        part = None if self.undefined is None else self.undefined[address - self.address :][:size]
        return part if part is not None and part.any() else None

    def set_states(self, address: int, size: int, states: NDArray[np.uint8] | None) -> None:
        if self.undefined is None and states is not None:
            self.undefined = np.zeros(self.size, np.uint8)
        if self.undefined is not None:
            self.undefined[address - self.address :][:size] = DEFINED if states is None else states

    def watch_reads(self) -> NDArray[np.bool_]:
        self.read_lines = np.zeros(-(-self.size // LINE_BYTES), bool)
        return self.read_lines

    def mark_read(self, addresses: Sequence[int] | NDArray[np.int64], size: int) -> None:
        """Note a read that no kernel made, of `size` bytes at each address."""
        if self.read_lines is None:
            return
        starts = np.asarray(addresses) - self.address
        first, last = starts // LINE_BYTES, (starts + size - 1) // LINE_BYTES
        if len(starts) < size // LINE_BYTES:  # go over whichever are fewer
            for begin, end in zip(first, last + 1, strict=True):
                self.read_lines[begin:end] = True
        else:
            for step in range(size // LINE_BYTES + 2):
                self.read_lines[np.minimum(first + step, last)] = True

    def distance(self, address: int) -> int:
        return max(self.address - address, address - self.end + 1, 0)


class Memory:
    """Allocations that do not overlap, in address order. A device address is a host address."""

    def __init__(self) -> None:
        self._allocations: list[Allocation] = []

    def __iter__(self) -> Iterator[Allocation]:
        return iter(list(self._allocations))

    def add(self, address: int, size: int, name: str, *, defined: bool = True) -> Allocation:
        """Any allocation that overlaps the new one must have been freed, and is forgotten."""
        allocation = Allocation(address, size, name)
        if not defined:
            ctypes.memset(address, GARBAGE, size)
            allocation.undefined = np.ones(size, np.uint8)
        kept = [old for old in self if old.end <= address or old.address >= allocation.end]
        if size:
            bisect.insort(kept, allocation, key=lambda each: each.address)
            self._allocations = kept
        return allocation

    def remove(self, allocation: Allocation) -> None:
        self._allocations = [each for each in self if each is not allocation]

    def find(self, address: int) -> Allocation | None:
        return next((each for each in self if each.address <= address < each.end), None)
