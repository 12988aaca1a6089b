"""What an allocation holds at one moment, to be compared or put back."""

import ctypes
from dataclasses import dataclass

import numpy as np
import xxhash
from numpy.typing import NDArray

from hipsmith.emulator import Allocation

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Backup:
    contents: Bytes
    undefined: Bytes | None

    @classmethod
    def of(cls, allocation: Allocation) -> "Backup":
        undefined = None if allocation.undefined is None else allocation.undefined.copy()
        return cls(bytes_at(allocation.address, allocation.size).copy(), undefined)

    def restore(self, allocation: Allocation) -> None:
        bytes_at(allocation.address, allocation.size)[:] = self.contents
        allocation.undefined = None if self.undefined is None else self.undefined.copy()


def bytes_at(address: int, size: int) -> Bytes:
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


def digest(allocation: Allocation) -> bytes:
    """Of its contents, and of which of them are undefined."""
    hashed = xxhash.xxh3_128(bytes_at(allocation.address, allocation.size).data)
    if allocation.undefined is not None:
        hashed.update(allocation.undefined.data)
    return hashed.digest()
