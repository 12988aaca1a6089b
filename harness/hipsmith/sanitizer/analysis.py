"""What can be known of a kernel without running it."""

import ctypes
import re

from hipsmith.emulator import Effect, Instruction, Kernel, Unit
from hipsmith.emulator.dataflow import readers
from hipsmith.emulator.polls import in_loops
from hipsmith.sanitizer.accumulators import find_unset_accumulators
from hipsmith.sanitizer.hazards import find_hazards
from hipsmith.sanitizer.shared_arrays import find_arrays

_EXTREME = re.compile(r"_[su]?(min|max)(_|$)")
_WRITES_MEMORY = (Effect.STORE, Effect.ATOMIC, Effect.COMPARE_SWAP)


class Note(ctypes.Structure):
    """`core/notes.hpp` explains the fields."""

    _fields_ = (
        ("array_begin", ctypes.c_uint32),
        ("array_end", ctypes.c_uint32),
        ("array_certain", ctypes.c_bool),
        ("suspect", ctypes.c_bool),
        ("in_loop", ctypes.c_bool),
        ("ignores_exec", ctypes.c_bool),
        ("handwritten", ctypes.c_bool),
        ("guards_atomic", ctypes.c_bool),
        ("is_extreme", ctypes.c_bool),
    )


class Analysis:
    """Everything here goes by an instruction's index in the program."""

    def __init__(self, kernel: Kernel) -> None:
        self.hazards = find_hazards(kernel.instructions, kernel.target)
        self.arrays = find_arrays(kernel)
        self.unset_accumulators = find_unset_accumulators(kernel)
        self.notes = (Note * len(kernel.program.instructions))()
        for index, array in self.arrays.items():
            self.notes[index] = Note(*array)
        looped = in_loops(kernel.instructions)
        places = {each.statement.location for each in kernel.instructions if each.index in looped}
        causes = (each.cause for each in self.hazards.values() if each.is_certain)
        suspects = {
            *self.hazards,
            *self.unset_accumulators,
            *(each.index for each in causes if each),
        }
        next_write_is_extreme = False
        for each in reversed(kernel.instructions):
            note = self.notes[each.index]
            note.suspect = each.index in suspects
            note.in_loop = each.statement.location in places
            note.ignores_exec = _ignores_exec(each)
            note.handwritten = each.handwritten
            if each.effect in _WRITES_MEMORY:
                note.is_extreme = next_write_is_extreme = bool(_EXTREME.search(each.name))
            elif each.effect == Effect.LOAD and next_write_is_extreme:
                uses = readers(kernel.program.instructions, each)
                note.guards_atomic = all("_cmp" in use.name for use in uses)


def _ignores_exec(instruction: Instruction) -> bool:
    return (
        instruction.unit == Unit.MATRIX
        or instruction.name in ("v_readlane_b32", "v_writelane_b32")
        or "fi" in instruction.syntax.modifiers
    )
