"""A decoded instruction, as the static checks and the reports see it."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from hipsmith.emulator.native import Effect, Unit
from hipsmith.emulator.syntax import Register, Syntax
from hipsmith.toolchain.statements import Statement

_NO_FALL_THROUGH = {"s_branch", "s_endpgm", "s_setpc_b64", "<end>"}


class Frame(NamedTuple):
    """One level of an instruction's inline stack."""

    file: str
    line: int


@dataclass(eq=False)
class Instruction:
    index: int  # in the program
    statement: Statement
    syntax: Syntax
    target: int | None = None  # the index that a branch goes to
    unsupported: str | None = None  # the part that the emulator lacks; executing it is an error
    polls: bool = False  # a load that waits for a flag, or the backward branch of its loop

    @property
    def text(self) -> str:
        return self.statement.text

    @property
    def handwritten(self) -> bool:
        return self.statement.handwritten

    @functools.cached_property
    def frames(self) -> tuple[Frame, ...]:
        """The source lines that it came from, innermost inlined function first."""
        return tuple(
            Frame(file, line) for file, line, _ in self.statement.location if file and line
        )

    @property
    def name(self) -> str:
        return self.syntax.name

    @property
    def unit(self) -> Unit:
        return self.syntax.opcode.unit

    @property
    def effect(self) -> Effect:
        return self.syntax.opcode.effect

    @functools.cached_property
    def reads(self) -> frozenset[Register]:
        """Vector instructions also read EXEC, which is not listed."""
        return frozenset().union(*(o.registers for o in self.syntax.operands if o.read))

    @functools.cached_property
    def writes(self) -> frozenset[Register]:
        return frozenset().union(*(o.registers for o in self.syntax.operands if o.written))

    @property
    def successors(self) -> tuple[int, ...]:
        """Where control may go next. A call counts as going on to the next instruction."""
        following = () if self.name in _NO_FALL_THROUGH else (self.index + 1,)
        return following if self.target is None else (*following, self.target)
