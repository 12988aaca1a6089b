"""Decides which uses of garbage matter, over all the launches of one call.

Garbage is what nothing wrote: a register, memory, or the bytes beyond an allocation. If it steers a
branch, makes an address or is the target of an atomic, it is a fault at once. If it is stored, it
is one only if it ends up in the output, or in memory where it cannot be followed further. Either
way the finding is placed at the instruction that brought it in.
"""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Fault, Instruction, Report
from hipsmith.emulator.faults import EXPLANATIONS, fold
from hipsmith.emulator.memory import FROM_GARBAGE, NEVER_WRITTEN

_GLOBAL = 0
_KIND = "uninitialized"
# The reports of garbage coming in. Where one instruction has several, the last is the one to blame.
_SOURCES = ("unset-register", "garbage-read", "lds-over-read", "over-read")
_FATES = {
    "garbage-branch": "decides a branch",
    "garbage-address": "makes an address",
    "garbage-stored": "ends up in {}",
}

HOST_READ = Fault(
    _KIND,
    "error",
    "Python takes a value from device memory that nothing has written",
    "write that memory first; torch.empty leaves it as it is",
)


class GarbageLedger:
    def __init__(self) -> None:
        self._stored: dict[Allocation, list[Fault]] = {}  # in case nothing masks it later
        self._followed: set[Allocation] = set()  # a later kernel loaded the garbage from there
        self._spoiled: set[Allocation] = set()  # by a load that another error has blamed
        self._first_stores: dict[Allocation, Report] = {}

    @property
    def has_stored(self) -> bool:
        return bool(self._stored)

    def note(self, reports: Sequence[Report], faults: Sequence[Fault]) -> list[Fault]:
        """Take in one launch. A load that `faults` already blame is not blamed again."""
        blamed = {end.frames or end for f in faults if f.severity == "error" for end in _ends(f)}
        sources = [report for code in _SOURCES for report in reports if report.code == code]
        unblamed: dict[Instruction | None, Report] = {
            source.instruction: source
            for source in sources
            if (source.instruction.frames or source.instruction) not in blamed
        }
        explained = {source.instruction for source in sources} - unblamed.keys()
        stores = (each for each in reports if each.code == "garbage-stored")
        self._spoiled |= {it.nearest(it.details[0]) for it in stores if it.other in explained}
        for source in filter(_is_reload, sources):
            if source.nearest(source.details[0]) in self._spoiled:
                unblamed.pop(source.instruction, None)
        self._followed |= {each.nearest(each.details[0]) for each in sources if _is_reload(each)}

        found = []
        for report in reports:
            if report.code == "stored":
                self._first_stores.setdefault(report.nearest(report.details[0]), report)
            elif report.code == "garbage-atomic":
                message = f"an atomic updates {_place(report)}, which nothing has written"
                found.append(report.fault(_KIND, message, "zero that memory before the atomics"))
            elif report.code in _FATES and report.other in unblamed:
                found += self._use(unblamed[report.other], report)
        return found

    def settle(
        self,
        output: Allocation | None,
        offsets: NDArray[np.integer] | slice | None,
        followed: Set[Allocation],
    ) -> list[Fault]:
        harmless = self._followed | followed
        faults = []
        if not self._first_stores.keys().isdisjoint({output, *followed}):
            # Kernels made the output or what torch read, so garbage that nothing loaded is padding.
            harmless |= {each for each in self._stored if each.undefined is not None}
        if output is not None and output.undefined is not None and offsets is not None:
            states = output.undefined[offsets]
            if not (states & FROM_GARBAGE).any():
                harmless.add(output)
            elif output in self._stored:
                harmless.discard(output)
            else:  # torch or a copy brought it there, from any of them
                harmless.clear()
            if (unwritten := np.flatnonzero(states == NEVER_WRITTEN)).size:
                faults.append(self._unwritten(output, unwritten, states.size))
        for allocation, stored in self._stored.items():
            faults += [] if allocation in harmless else stored
        return fold(faults)

    def _use(self, source: Report, use: Report) -> list[Fault]:
        if _is_reload(source) and (earlier := self._stored.get(source.nearest(source.details[0]))):
            fault = earlier[0]
        else:
            fate = _FATES[use.code].format(use.nearest(use.details[0]).name)
            fault = _explain(source, f"the value {fate} through `{use.instruction.text}`")
            fault = replace(fault, other=use.instruction)
        if use.code != "garbage-stored":
            return [fault]
        self._stored.setdefault(use.nearest(use.details[0]), []).append(fault)
        return []

    def _unwritten(self, output: Allocation, unwritten: NDArray[np.intp], total: int) -> Fault:
        amount = f"{unwritten.size:,} of the output's {total:,} bytes"
        first = f"the first at byte {unwritten[0]:,}"
        if store := self._first_stores.get(output):
            advice = "check that the grid and the stores' guards cover every element"
            fault = store.fault(_KIND, f"{amount} are never written, {first}", advice)
            return replace(fault, count=1)
        message = f"{amount} are never written or come from memory that never was, {first}"
        advice = f"write all of {output.name}, or of what it is computed from"
        return Fault(_KIND, "error", message, advice)


def _is_reload(source: Report) -> bool:
    """Whether it loads garbage that a kernel stored in global memory."""
    _, space, state = source.details
    return source.code == "garbage-read" and space == _GLOBAL and state != NEVER_WRITTEN


def _explain(source: Report, fate: str) -> Fault:
    if source.code == "unset-register":
        slot, word, _ = source.details
        register = source.instruction.syntax.operands[slot].name(word)
        message = f"this instruction reads {register}, which nothing has written, and {fate}"
        return source.fault(_KIND, message, "initialise the variable, on every path that uses it")
    if source.code == "garbage-read":
        message = f"this load reads {_place(source)}, which nothing has written, and {fate}"
        advice = "write that memory first, or mask the value away before it is used"
        return source.fault(_KIND, message, advice)
    warning = EXPLANATIONS[source.code](source)
    advice = "guard or clamp the index, or mask the value away before it is used"
    return source.fault(warning.kind, f"{warning.message}, and {fate}", advice)


def _ends(fault: Fault) -> list[Instruction]:
    return [each for each in (fault.instruction, fault.other) if each]


def _place(report: Report) -> str:
    address, space, _ = report.details
    return report.describe(address) if space == _GLOBAL else f"LDS byte {address:,}"
