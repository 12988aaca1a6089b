"""The sanitizer's Python half: static checks before a launch, and findings after it."""

import ctypes
import functools
import weakref
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Fault, Instruction, Kernel, Launch, Report, build_observer
from hipsmith.sanitizer.analysis import Analysis
from hipsmith.sanitizer.garbage import GarbageLedger
from hipsmith.sanitizer.messages import array_overrun, explain
from hipsmith.toolchain import Progress

# Each kernel's analysis, and the address of the plan that the C++ half made of it.
_analyses: weakref.WeakKeyDictionary[Kernel, tuple[Analysis, int]] = weakref.WeakKeyDictionary()


def build(progress: Progress | None = None) -> Path:
    """Build the C++ half unless it is cached."""
    return build_observer(Path(__file__).with_name("core"), progress)


@functools.cache
def library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build()))
    for kind in ("plan", "sanitizer"):
        getattr(library, f"hipsmith_{kind}_new").restype = ctypes.c_void_p
        getattr(library, f"hipsmith_{kind}_delete").argtypes = (ctypes.c_void_p,)
    library.hipsmith_sanitizer_new.argtypes = (ctypes.c_void_p,)
    return library


def _analyse(kernel: Kernel) -> tuple[Analysis, int]:
    if kernel not in _analyses:
        analysis = Analysis(kernel)
        first, last = kernel.instructions[0].index, kernel.instructions[-1].index
        plan = library().hipsmith_plan_new(kernel.program.records, analysis.notes, first, last)
        weakref.finalize(analysis, library().hipsmith_plan_delete, plan)
        _analyses[kernel] = analysis, plan
    return _analyses[kernel]


class Sanitizer:
    """Observes the launches of one call of a submission. Call `finish` after the last."""

    def __init__(self) -> None:
        self._garbage = GarbageLedger()
        self._observer = 0

    @property
    def follows_garbage(self) -> bool:
        """Whether a launch has stored some. The call's other launches decide if that matters."""
        return self._garbage.has_stored

    def begin(self, launch: Launch) -> int:
        _, plan = _analyse(launch.kernel)
        self._observer = int(library().hipsmith_sanitizer_new(plan))
        return self._observer

    def end(self, launch: Launch, reports: Sequence[Report]) -> list[Fault]:
        library().hipsmith_sanitizer_delete(self._observer)
        analysis, _ = _analyse(launch.kernel)
        faults = explain(reports)
        reached = {report.instruction for report in reports if report.code == "reached"}
        for report in reports:
            if report.code == "array-overrun":
                faults.append(array_overrun(report, analysis.arrays[report.instruction.index]))
            elif report.code == "reached":
                faults += _static_faults(report, analysis, reached)
        return [*faults, *self._garbage.note(reports, faults), *_spill(launch.kernel)]

    def finish(
        self,
        output: Allocation | None,
        offsets: NDArray[np.integer] | slice | None,
        followed: Set[Allocation] = frozenset(),
    ) -> list[Fault]:
        """Judge what the call leaves behind. It returns the bytes of `output` at `offsets`.

        The garbage of those in `followed` has been traced through all that torch did with them.
        """
        return self._garbage.settle(output, offsets, followed)


def _static_faults(
    report: Report, analysis: Analysis, reached: Set[Instruction]
) -> Iterator[Fault]:
    if hazard := analysis.hazards.get(report.instruction.index):
        is_error = hazard.is_certain and hazard.cause in reached
        fault = report.fault(
            "hazard", hazard.message, hazard.advice, "error" if is_error else "warning"
        )
        yield replace(fault, other=hazard.cause)
    if report.instruction.index in analysis.unset_accumulators:
        yield report.fault(
            "uninitialized",
            "this MFMA adds to an accumulator that is never given a value",
            "start the accumulator at zero, as in `f32x4 sum = {};`",
        )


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
