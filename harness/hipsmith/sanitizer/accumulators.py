"""Finds the MFMAs whose accumulator the source never gives a value.

The compiler takes any free registers for such a variable. Often they held an address or an index
before, which counts as written and adds next to nothing as a float, so only the IR shows the fault.
"""

import re
from collections.abc import Set

from hipsmith.emulator import Kernel, Unit
from hipsmith.sanitizer.ir_places import VALUE, KernelIR, place_of

_UNDEFINED = frozenset({"undef", "poison"})
_VECTOR = r"<\d+ x \w+>"
_OPERAND = r"(?:[^,<]|<[^>]*>)+"
_PHI = re.compile(rf"\s*({VALUE}) = phi [a-z ]*{_VECTOR} (.*)")
_INCOMING = re.compile(r"\[ (.*?), %[^\]]* \]")
_MFMA = re.compile(
    rf"\s*({VALUE}) = .*@llvm\.amdgcn\.mfma\.[\w.]+"
    rf"\({_OPERAND}, {_OPERAND}, {_VECTOR} (?:noundef )?({_OPERAND}),.*!dbg (!\d+)"
)


def find_unset_accumulators(kernel: Kernel) -> set[int]:
    """The index of each such MFMA that starts a sum. One path that sets a value clears it."""
    ir = KernelIR(kernel)
    mfmas = [match.groups() for line in ir.lines if "mfma" in line and (match := _MFMA.match(line))]
    if not mfmas:
        return set()
    phis = {
        match[1]: set(_INCOMING.findall(match[2])) for match in map(_PHI.match, ir.lines) if match
    }
    sources = phis | {name: {accumulator} for name, accumulator, _ in mfmas}
    places = {
        ir.place(node)
        for _, accumulator, node in mfmas
        if _origins(accumulator, phis) & _UNDEFINED and _origins(accumulator, sources) <= _UNDEFINED
    }
    # Unrolling gives one place several MFMAs, and the one without a value may never run.
    places -= {
        ir.place(node)
        for _, accumulator, node in mfmas
        if not _origins(accumulator, sources) <= _UNDEFINED
    }
    return {
        each.index
        for each in kernel.instructions
        if each.unit == Unit.MATRIX and place_of(each) in places - {()}
    }


def _origins(value: str, sources: dict[str, set[str]]) -> Set[str]:
    """The values at which following `sources` back from `value` ends."""
    seen, waiting = {value}, [value]
    while waiting:
        found = sources.get(waiting.pop(), set()) - seen
        seen |= found
        waiting += found
    return seen - sources.keys()
