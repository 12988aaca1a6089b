"""Matches a kernel's IR with its instructions, by their place in the source."""

import re
from functools import cached_property

from hipsmith.emulator import Instruction, Kernel

Place = tuple[tuple[int, int], ...]  # line and column at each level of inlining

VALUE = r"%[\w.$-]+"
_LOCATION = re.compile(
    r"^(!\d+) = (?:distinct )?!DILocation\(line: (\d+)(?:, column: (\d+))?, scope: !\d+"
    r"(?:, inlinedAt: (!\d+))?",
    re.MULTILINE,
)


class KernelIR:
    """It has no lines if the code object came without IR."""

    def __init__(self, kernel: Kernel) -> None:
        self.module = kernel.program.code.lowered_ir
        definition = rf"^define [^\n]*@{re.escape(kernel.name)}\(.*?^}}"
        body = re.search(definition, self.module, re.MULTILINE | re.DOTALL)
        self.lines = body[0].splitlines() if body else []

    @cached_property
    def _locations(self) -> dict[str, re.Match[str]]:
        return {match[1]: match for match in _LOCATION.finditer(self.module)}

    def place(self, node: str) -> Place:
        """Where a `!dbg` node points."""
        place = []
        while location := self._locations.get(node):
            place.append((int(location[2]), int(location[3] or 0)))
            node = location[4]
        return tuple(place)


def place_of(instruction: Instruction) -> Place:
    return tuple((position.line, position.column) for position in instruction.statement.location)
