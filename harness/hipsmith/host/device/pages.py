"""Device memory: addresses of its own, empty space on either side, and reuse once it is freed.

`malloc` puts blocks side by side, so an overrun would land in another tensor and go unseen.
"""

import collections
import contextlib
import ctypes
import functools
import heapq
import mmap
import os
import threading
import weakref
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

from hipsmith.errors import CannotJudgeError

DEVICE_ADDRESSES = range(0x6000_0000_0000, 0x7000_0000_0000)  # which Linux leaves unused

_GAP = 2 * 2**20  # never touched, so it takes addresses but no memory
_LARGE = 256 * 2**20  # from here on, ask first whether the machine has that much
_READ_WRITE, _MAP_FIXED = mmap.PROT_READ | mmap.PROT_WRITE, 0x10

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
_libc.madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)


class Allocator:
    """Like torch's on a GPU, it gives a freed address to the next request of the same size."""

    # No address from here on has been given out. Its upper half is no round number, since replays
    # look for that half in memory.
    _unused = DEVICE_ADDRESSES.start + 0x0B5D_0000_0000
    _lock = threading.Lock()

    def __init__(self) -> None:
        self._freed: dict[int, list[int]] = collections.defaultdict(list)  # heaps, by size
        self._files: dict[int, tuple[Path, int]] = {}  # what is mapped at an address, and its size

    def allocate(self, size: int, contents: Path | None = None) -> NDArray[np.uint8]:
        """An array that begins on a page, so it is aligned at least as a GPU's would be.

        It holds zeros or a private copy of a file, of which only the pages that are used are read.
        """
        span = (-(-size // _GAP) + 2) * _GAP
        start = -1
        # As much again records which bytes have been written.
        if size < _LARGE or contents or 2 * size < psutil.virtual_memory().available:
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
            start = _libc.mmap(self._address(size, span), span, _READ_WRITE, flags, -1, 0)
        if start == -1:
            raise CannotJudgeError(f"this machine has no room for {size:,} bytes more")
        block = (ctypes.c_uint8 * size).from_address(start + _GAP)
        weakref.finalize(block, self._free, start, size, span).atexit = False
        if contents:
            _map_file(contents, start + _GAP, size)
            self._files[start + _GAP] = contents, size
        else:  # a huge page would round a small tensor up to 2 MiB
            _libc.madvise(start, span, mmap.MADV_NOHUGEPAGE if size < _GAP else mmap.MADV_HUGEPAGE)
        return np.frombuffer(memoryview(block), np.uint8)

    def unchanged_file(self, address: int) -> Path | None:
        """The file of which the block at this address is a copy, if nothing has written to it."""
        file, size = self._files.get(address, (None, 0))
        return file if file and _tells_writes() and not _was_written(address, size) else None

    def _address(self, size: int, span: int) -> int:
        with self._lock:
            if self._freed[size]:
                return heapq.heappop(self._freed[size])
            Allocator._unused += span
            return Allocator._unused - span

    def _free(self, start: int, size: int, span: int) -> None:
        self._files.pop(start + _GAP, None)
        _libc.munmap(start, span)
        heapq.heappush(self._freed[size], start)


def _map_file(path: Path, address: int, size: int) -> None:
    with path.open("rb") as file:
        flags = mmap.MAP_PRIVATE | _MAP_FIXED
        if _libc.mmap(address, size, _READ_WRITE, flags, file.fileno(), 0) == -1:
            raise OSError(f"{os.fspath(path)} cannot be mapped")


def _was_written(address: int, size: int) -> bool:
    """A write turns a file's page into a private one, as /proc/self/pagemap shows."""
    with Path("/proc/self/pagemap").open("rb", buffering=0) as table:
        entries = os.pread(
            table.fileno(), -(-size // mmap.PAGESIZE) * 8, address // mmap.PAGESIZE * 8
        )
    flags = np.frombuffer(entries, np.uint64) >> np.uint64(61)  # present, swapped, of a file
    return bool(((flags != 0) & (flags % 2 == 0)).any())


@functools.cache
def _tells_writes() -> bool:
    """Some sandboxes have no such table, or an empty one."""
    page = Allocator().allocate(1, Path(__file__))
    page[0] = 0
    with contextlib.suppress(OSError):
        return _was_written(page.ctypes.data, 1)
    return False


spaced_bytes = Allocator().allocate
