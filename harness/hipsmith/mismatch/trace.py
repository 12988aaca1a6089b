"""The Python half of the backward trace. `core/` is compiled when an output is first wrong."""

import ctypes
import functools
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Fault, Launch, Report, build_observer
from hipsmith.mismatch.wording import Indices
from hipsmith.toolchain import Progress

_POINTER, _NUMBER = ctypes.c_void_p, ctypes.c_uint64
_OTHER_KINDS = (4, 5, 6)  # of `Origin`, as in `Sources`
_SIGNATURES = {
    "new": (),
    "delete": (_POINTER,),
    "begin": (_POINTER, _NUMBER, _POINTER, _NUMBER),
    "stores": (_POINTER, _POINTER, _NUMBER, _POINTER),
    "follow": (_POINTER, _POINTER, _NUMBER, _NUMBER),
    "walk": (_POINTER, _NUMBER, _NUMBER, _POINTER, _NUMBER, _POINTER),
}


class _Summary(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.POINTER(ctypes.c_int64)) for name in ("inputs", "factors", "signs")),
        *((name, _NUMBER) for name in ("input_count", "product_count", "pair_count")),
        ("kinds", ctypes.c_uint32),
        ("gave_up", ctypes.c_bool),
    )


class Store(NamedTuple):
    """Who wrote a byte last. Each field is -1 if no kernel did."""

    launch: int
    workgroup: int
    wave: int
    lane: int
    instruction: int


@dataclass(frozen=True)
class Sources:
    """What one element was computed from."""

    addresses: Indices  # of input bytes, sorted
    # By product of a matrix instruction, factor (A, B, A's scale, B's scale), and the first and
    # last term that reach it: an input byte's address, which is 0 if none does, and the term.
    factors: Indices
    # By pair of values that were multiplied, and side: the address of the one input byte that the
    # value's sign came from, and a mask of its bits. The address is below 1 if there is none.
    signs: Indices
    # Whether it also came from memory that the host wrote, that nothing wrote, or out of bounds.
    from_host: bool
    from_unwritten: bool
    from_outside: bool


def build(progress: Progress | None = None) -> Path:
    return build_observer(Path(__file__).with_name("core"), progress)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build()))
    for name, parameters in _SIGNATURES.items():
        function = getattr(library, f"hipsmith_trace_{name}")
        function.argtypes, function.restype = parameters, _POINTER
    return library


class Trace:
    """Observes one call. It notes who stores each byte, and all that chosen workgroups compute."""

    def __init__(self, inputs: Sequence[tuple[int, int, int]]) -> None:
        """For each input: its address, its size, and the address of an untouched copy."""
        self.launches: list[Launch] = []
        self._inputs = inputs
        self._handle = _library().hipsmith_trace_new()
        weakref.finalize(self, _library().hipsmith_trace_delete, self._handle)

    def follow(self, store: Store, earlier: "Trace") -> None:
        """Choose the workgroup of a store in an earlier call, and those whose results it read."""
        _library().hipsmith_trace_follow(self._handle, earlier._handle, *store[:2])

    def begin(self, launch: Launch) -> int:
        program = launch.kernel.program
        others = [(a.address, a.size, 0) for a in program.memory if a is not program.allocation]
        regions = np.array([*self._inputs, *others], np.int64)
        number = len(self.launches)
        self.launches.append(launch)
        begin = _library().hipsmith_trace_begin
        return int(begin(self._handle, number, regions.ctypes.data, len(regions)))

    def end(self, launch: Launch, reports: Sequence[Report]) -> list[Fault]:
        return []

    def stores(self, addresses: Indices) -> NDArray[np.int32]:
        """A row of `Store`'s fields for each address."""
        given = np.ascontiguousarray(addresses, np.int64)
        found = np.empty((len(given), len(Store._fields)), np.int32)
        _library().hipsmith_trace_stores(
            self._handle, given.ctypes.data, len(given), found.ctypes.data
        )
        return found

    def sources(self, element: range, terms: Indices) -> Sources | None:
        """Walk back from these bytes. `terms` has rows of an input byte's address and its term."""
        given, summary = np.ascontiguousarray(terms, np.int64), _Summary()
        _library().hipsmith_trace_walk(
            *(self._handle, element.start, len(element)),
            *(given.ctypes.data, len(given), ctypes.byref(summary)),
        )
        if summary.gave_up:
            return None
        addresses = np.array(summary.inputs[: summary.input_count], np.int64)
        factors = np.array(summary.factors[: 16 * summary.product_count], np.int64)
        signs = np.array(summary.signs[: 4 * summary.pair_count], np.int64).reshape(-1, 2, 2)
        others = (bool(summary.kinds >> kind & 1) for kind in _OTHER_KINDS)
        return Sources(np.unique(addresses), factors.reshape(-1, 4, 2, 2), signs, *others)
