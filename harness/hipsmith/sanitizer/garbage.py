"""Decides which uses of unwritten memory matter, over all the launches of one call.

Garbage that steers a branch or is the target of an atomic is a fault at once. Garbage that is
stored is one only if it ends up in the output, or in memory where it cannot be followed further.
Either way the finding is placed at the load that fetched it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Fault, Instruction, Report
from hipsmith.emulator.faults import fold

_NEVER_WRITTEN, _COMPUTED_FROM_GARBAGE = 1, 2
_GLOBAL = 0
_KIND = "uninitialized"
_ADVICE = "write that memory first, or mask the value away before it is used"


class GarbageLedger:
    def __init__(self) -> None:
        self._stored: dict[Allocation, list[Fault]] = {}  # in case nothing masks it later
        self._followed: set[Allocation] = set()  # a later kernel loaded the garbage from there
        self._first_stores: dict[Allocation, Report] = {}

    def note(self, reports: Sequence[Report], faults: Sequence[Fault]) -> list[Fault]:
        """Take in one launch. A load that `faults` already blame is not blamed again."""
        blamed = {end.frames or end for f in faults if f.severity == "error" for end in _ends(f)}
        loads = [report for report in reports if report.code == "garbage-read"]
        unblamed: dict[Instruction | None, Report] = {
            load.instruction: load
            for load in loads
            if (load.instruction.frames or load.instruction) not in blamed
        }
        for load in loads:
            if load.details[1:] == (_GLOBAL, _COMPUTED_FROM_GARBAGE):
                self._followed.add(load.nearest(load.details[0]))

        found = []
        for report in reports:
            if report.code == "stored":
                self._first_stores.setdefault(report.nearest(report.details[0]), report)
            elif report.code == "garbage-atomic":
                message = f"an atomic updates {_place(report)}, which nothing has written"
                found.append(report.fault(_KIND, message, "zero that memory before the atomics"))
            elif report.code in ("garbage-branch", "garbage-stored") and report.other in unblamed:
                found += self._use(unblamed[report.other], report)
        return found

    def settle(self, output: Allocation | None, offsets: NDArray[np.integer] | None) -> list[Fault]:
        harmless = set(self._followed)
        faults = []
        if output in self._first_stores:
            # Kernels made the output, so garbage that none of them loaded again is only padding.
            harmless |= {each for each in self._stored if each.undefined is not None}
        if output is not None and output.undefined is not None and offsets is not None:
            states = output.undefined[offsets]
            if (states == _COMPUTED_FROM_GARBAGE).any():
                harmless.discard(output)
            else:
                harmless.add(output)
            if (unwritten := np.flatnonzero(states == _NEVER_WRITTEN)).size:
                faults.append(self._unwritten(output, unwritten, states.size))
        for allocation, stored in self._stored.items():
            faults += [] if allocation in harmless else stored
        return fold(faults)

    def _use(self, load: Report, use: Report) -> list[Fault]:
        inherited = self._stored.get(load.nearest(load.details[0]))
        if load.details[1:] == (_GLOBAL, _COMPUTED_FROM_GARBAGE) and inherited:
            fault = inherited[0]
        else:
            fate = "decides a branch"
            if use.code == "garbage-stored":
                fate = f"ends up in {use.nearest(use.details[0]).name}"
            message = (
                f"this load reads {_place(load)}, which nothing has written, and the value {fate} "
                f"through `{use.instruction.text}`"
            )
            fault = replace(load.fault(_KIND, message, _ADVICE), other=use.instruction)
        if use.code == "garbage-branch":
            return [fault]
        self._stored.setdefault(use.nearest(use.details[0]), []).append(fault)
        return []

    def _unwritten(self, output: Allocation, unwritten: NDArray[np.intp], total: int) -> Fault:
        message = (
            f"{unwritten.size:,} of the output's {total:,} bytes are never written, "
            f"the first at byte {unwritten[0]:,}"
        )
        advice = "check that the grid and the stores' guards cover every element"
        if store := self._first_stores.get(output):
            return replace(store.fault(_KIND, message, advice), count=1)
        return Fault(_KIND, "error", message, advice)


def _ends(fault: Fault) -> list[Instruction]:
    return [each for each in (fault.instruction, fault.other) if each]


def _place(report: Report) -> str:
    address, space, _ = report.details
    return report.describe(address) if space == _GLOBAL else f"LDS byte {address:,}"
