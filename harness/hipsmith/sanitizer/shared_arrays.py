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
from hipsmith.sanitizer.ir_types import TypeLayouts

Place = tuple[tuple[int, int], ...]  # line and column at each level of inlining
Fields = frozenset[int]

_UNKNOWN = -1  # stands for a pointer that is not traced to a field
_VALUE = r"%[\w.$-]+"
_DERIVED = re.compile(rf"\s*({_VALUE}) = (getelementptr|addrspacecast|phi|select)\b(.*)")
_ACCESS = re.compile(
    r"\s*(?:%\S+ = )?(?:tail )?(load|store|atomicrmw|cmpxchg|call)\b(.*)!dbg (!\d+)"
)
_LOCATION = re.compile(
    r"^(!\d+) = (?:distinct )?!DILocation\(line: (\d+)(?:, column: (\d+))?, scope: !\d+"
    r"(?:, inlinedAt: (!\d+))?",
    re.MULTILINE,
)


class SharedArray(NamedTuple):
    begin: int
    end: int
    certain: bool  # the instruction surely has this source; a merged one may carry its neighbour's


def find_arrays(kernel: Kernel) -> dict[int, SharedArray]:
    """By instruction index, for the instructions where it can be told."""
    ir, symbol = kernel.program.code.lowered_ir, f"llvm.amdgcn.kernel.{kernel.name}.lds"
    body = re.search(rf"^define [^\n]*@{re.escape(kernel.name)}\(.*?^}}", ir, re.M | re.S)
    if not body or "@llvm.amdgcn.module.lds" in ir:
        return {}
    extents = TypeLayouts(ir).fields(f"%{symbol}.t")
    if len(extents) < 2:
        return {}

    named = _fields_by_place(body[0].splitlines(), symbol, ir)
    arrays = {}
    for previous, each in itertools.pairwise(kernel.instructions):
        if each.effect == Effect.NONE or each.unit not in (Unit.LDS, Unit.FLAT):
            continue
        location = each.statement.location
        place = tuple((position.line, position.column) for position in location)
        if (fields := named.get(place)) and _UNKNOWN not in fields:
            certain = location != previous.statement.location and not re.search(
                "(read|write)2", each.name
            )
            begin, end = extents[min(fields)][0], extents[max(fields)][1]
            arrays[each.index] = SharedArray(begin, end, certain)
    return arrays


def _fields_by_place(lines: list[str], symbol: str, ir: str) -> dict[Place, Fields]:
    traced = _trace_pointers(lines, symbol)
    locations = {match[1]: match for match in _LOCATION.finditer(ir)}
    named: dict[Place, Fields] = {}
    for access in filter(None, map(_ACCESS.match, lines)):
        # A call may touch anything; and of a store's operands, the pointer is the last.
        pointers = list(_pointers(access[2], symbol, traced))[-1:] if access[1] != "call" else []
        if not pointers and "addrspace(3)" not in access[2]:
            continue
        place, node = [], access[3]
        while node in locations:
            place.append((int(locations[node][2]), int(locations[node][3] or 0)))
            node = locations[node][4]
        fields = pointers[0] if pointers else frozenset({_UNKNOWN})
        named[tuple(place)] = named.get(tuple(place), frozenset()) | fields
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
        rf"|\bptr (?:addrspace\([3]\) )?({_VALUE}|@[\w.$]+|inttoptr)"
    )
    for field, whole, value in re.findall(pattern, operands):
        if field or whole or value == f"@{symbol}":
            yield frozenset({int(field or 0)})
        else:
            yield traced.get(value, frozenset({_UNKNOWN}))
