"""The sanitizer's Python half: static checks before a launch, and findings after it."""

import ctypes
import functools
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import (
    Allocation,
    Fault,
    Instruction,
    Kernel,
    Launch,
    Report,
    Unit,
    build_observer,
)
from hipsmith.emulator.polls import in_loops
from hipsmith.sanitizer.garbage import GarbageLedger
from hipsmith.sanitizer.hazards import find_hazards
from hipsmith.sanitizer.messages import array_overrun, explain
from hipsmith.sanitizer.shared_arrays import find_arrays
from hipsmith.toolchain import Progress


class _Note(ctypes.Structure):
    _fields_ = (
        ("array_begin", ctypes.c_uint32),
        ("array_end", ctypes.c_uint32),
        ("array_certain", ctypes.c_bool),
        ("suspect", ctypes.c_bool),
        ("in_loop", ctypes.c_bool),
        ("ignores_exec", ctypes.c_bool),
        ("footprint", ctypes.c_uint64 * 5),
    )


class _Analysis:
    """What can be known of a kernel without running it, by instruction index."""

    def __init__(self, kernel: Kernel) -> None:
        self.hazards = find_hazards(kernel.instructions)
        self.arrays = find_arrays(kernel)
        self.notes = (_Note * len(kernel.program.instructions))()
        for index, array in self.arrays.items():
            self.notes[index] = _Note(*array)
        for index in self.hazards:
            self.notes[index].suspect = True
        looped = in_loops(kernel.instructions)
        places = {each.statement.location for each in kernel.instructions if each.index in looped}
        for each in kernel.instructions:
            self.notes[each.index].in_loop = each.statement.location in places
            self.notes[each.index].ignores_exec = _ignores_exec(each)
        first, last = kernel.instructions[0].index, kernel.instructions[-1].index
        _library().hipsmith_sanitizer_prepare(kernel.program.records, self.notes, first, last)


def _ignores_exec(instruction: Instruction) -> bool:
    return (
        instruction.unit == Unit.MATRIX
        or instruction.name in ("v_readlane_b32", "v_writelane_b32")
        or "fi" in instruction.syntax.modifiers
    )


_analyses: weakref.WeakKeyDictionary[Kernel, _Analysis] = weakref.WeakKeyDictionary()


def build(progress: Progress | None = None) -> Path:
    """Build the C++ half unless it is cached."""
    return build_observer(Path(__file__).with_name("core"), progress)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build()))
    library.hipsmith_sanitizer_new.restype = ctypes.c_void_p
    library.hipsmith_sanitizer_delete.argtypes = (ctypes.c_void_p,)
    return library


class Sanitizer:
    """Observes the launches of one call of a submission. Call `finish` after the last."""

    def __init__(self) -> None:
        self._garbage = GarbageLedger()
        self._observer = 0

    def begin(self, launch: Launch) -> int:
        if launch.kernel not in _analyses:
            _analyses[launch.kernel] = _Analysis(launch.kernel)
        self._observer = int(_library().hipsmith_sanitizer_new(_analyses[launch.kernel].notes))
        return self._observer

    def end(self, launch: Launch, reports: Sequence[Report]) -> list[Fault]:
        _library().hipsmith_sanitizer_delete(self._observer)
        analysis = _analyses[launch.kernel]
        faults = explain(reports)
        for report in reports:
            if report.code == "array-overrun":
                faults.append(array_overrun(report, analysis.arrays[report.instruction.index]))
            elif report.code == "reached":
                hazard = analysis.hazards[report.instruction.index]
                fault = report.fault("hazard", hazard.message, hazard.advice, "warning")
                faults.append(replace(fault, other=hazard.cause))
        return [*faults, *self._garbage.note(reports, faults), *_spill(launch.kernel)]

    def finish(self, output: Allocation | None, offsets: NDArray[np.integer] | None) -> list[Fault]:
        """Judge what the call leaves behind. It returns the bytes of `output` at `offsets`."""
        return self._garbage.settle(output, offsets)


def _spill(kernel: Kernel) -> Iterator[Fault]:
    if kernel.scratch_bytes:
        accesses = (each for each in kernel.instructions if each.name.startswith("scratch_"))
        yield Fault(
            "spill",
            "warning",
            f"the kernel uses {kernel.scratch_bytes:,} bytes of scratch memory in each lane",
            "index local arrays only with constants, inline calls, or use fewer registers",
            kernel.name,
            next((each for each in accesses if each.frames), kernel.instructions[0]),
        )
