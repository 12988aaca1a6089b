"""Which `__shared__` array each LDS instruction is meant to touch.

The compiler packs a kernel's arrays into one structure, and the assembly keeps no trace of them.
The IR just after that step does: each access goes through a field of the structure, and it has the
same place in the source as the instruction made from it.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from hipsmith.emulator import Effect, Kernel, Unit
from hipsmith.sanitizer.ir_places import VALUE, KernelIR, Place, place_of
from hipsmith.sanitizer.ir_types import TypeLayouts

Fields = frozenset[int]

_UNKNOWN = -1  # stands for a pointer that is not traced to a field
_DERIVED = re.compile(rf"\s*({VALUE}) = (getelementptr|addrspacecast|phi|select)\b(.*)")
_ACCESS = re.compile(
    r"\s*(?:%\S+ = )?(?:tail )?(load|store|atomicrmw|cmpxchg|call)\b(.*)!dbg (!\d+)"
)


class SharedArray(NamedTuple):
    begin: int
    end: int
    certain: bool  # the instruction surely has this source; a merged one may carry its neighbour's


def find_arrays(kernel: Kernel) -> dict[int, SharedArray]:
    """By instruction index, for the instructions where it can be told."""
    ir, symbol = KernelIR(kernel), f"llvm.amdgcn.kernel.{kernel.name}.lds"
    if not ir.lines or "@llvm.amdgcn.module.lds" in ir.module:
        return {}
    extents = TypeLayouts(ir.module).fields(f"%{symbol}.t")
    if len(extents) < 2:
        return {}

    named = _fields_by_place(ir, symbol)
    arrays = {}
    for previous, each in itertools.pairwise(kernel.instructions):
        if each.effect == Effect.NONE or each.unit not in (Unit.LDS, Unit.FLAT):
            continue
        if (fields := named.get(place_of(each))) and _UNKNOWN not in fields:
            is_new_place = each.statement.location != previous.statement.location
            certain = is_new_place and not re.search("(read|write)2", each.name)
            begin, end = extents[min(fields)][0], extents[max(fields)][1]
            arrays[each.index] = SharedArray(begin, end, certain)
    return arrays


def _fields_by_place(ir: KernelIR, symbol: str) -> dict[Place, Fields]:
    traced = _trace_pointers(ir.lines, symbol)
    named: dict[Place, Fields] = {}
    for access in filter(None, map(_ACCESS.match, ir.lines)):
        # A call may touch anything; and of a store's operands, the pointer is the last.
        pointers = list(_pointers(access[2], symbol, traced))[-1:] if access[1] != "call" else []
        if not pointers and "addrspace(3)" not in access[2]:
            continue
        place = ir.place(access[3])
        fields = pointers[0] if pointers else frozenset({_UNKNOWN})
        named[place] = named.get(place, frozenset()) | fields
    return named


def _trace_pointers(lines: list[str], symbol: str) -> dict[str, Fields]:
    """The fields that each derived pointer may point into."""
    derived = [match for match in map(_DERIVED.match, lines) if match and " ptr" in match[3]]
    traced: dict[str, Fields] = {match[1]: frozenset() for match in derived}
    changed = True
    while changed:
        changed = False
        for name, operation, operands in (match.groups() for match in derived):
            if operation == "phi":
                operands = operands.replace("[ ", " ptr ")
            fields = traced[name].union(*_pointers(operands, symbol, traced))
            changed |= fields != traced[name]
            traced[name] = fields
    return traced


def _pointers(operands: str, symbol: str, traced: dict[str, Fields]) -> Iterator[Fields]:
    """The fields behind each pointer among an instruction's operands."""
    structure = re.escape(symbol)
    pattern = (
        rf"\(%{structure}\.t, ptr addrspace\(3\) @{structure}, i32 0, i32 (\d+)\)"
        rf"|(@{structure})\b"
        rf"|\bptr (?:addrspace\([3]\) )?({VALUE}|@[\w.$]+|inttoptr)"
    )
    for field, whole, value in re.findall(pattern, operands):
        if field or whole or value == f"@{symbol}":
            yield frozenset({int(field or 0)})
        else:
            yield traced.get(value, frozenset({_UNKNOWN}))
