"""The Python objects behind the opaque pointers that HIP hands out, and C's arrays of pointers."""

import ctypes
from typing import TypeVar

from hipsmith.host.device.status import HipError, Status

Kind = TypeVar("Kind")

# As wide as a real pointer, so that one which ctypes has cut to an int is no handle.
_FIRST = 0x4849_0000_0010


class Handles:
    def __init__(self) -> None:
        self._objects: dict[int, object] = {}
        self._next = _FIRST

    def add(self, value: object) -> int:
        handle, self._next = self._next, self._next + 0x10
        self._objects[handle] = value
        return handle

    def find(self, handle: int, kind: type[Kind]) -> Kind | None:
        value = self._objects.get(handle)
        return value if isinstance(value, kind) else None

    def get(self, handle: int, kind: type[Kind]) -> Kind:
        if (value := self.find(handle, kind)) is None:
            raise HipError(Status.INVALID_HANDLE)
        return value

    def remove(self, handle: int) -> None:
        if self._objects.pop(handle, None) is None:
            raise HipError(Status.INVALID_HANDLE)


def words_at(address: int, count: int) -> list[int]:
    if count and not address:
        raise HipError(Status.INVALID_VALUE)
    return list((ctypes.c_uint64 * count).from_address(address))


def text_at(address: int) -> str:
    if not address:
        raise HipError(Status.INVALID_VALUE)
    return ctypes.string_at(address).decode(errors="surrogateescape")
