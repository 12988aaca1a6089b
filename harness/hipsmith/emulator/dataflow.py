"""Follows a value through the registers without running anything."""

from collections.abc import Iterator, Sequence

from hipsmith.emulator.instruction import Instruction

_JUMPS = ("s_setpc_b64", "s_swappc_b64")


def readers(program: Sequence[Instruction], writer: Instruction) -> Iterator[Instruction]:
    """What may read the result of `writer` before it is overwritten. A call or a return may."""
    paths = [(index, writer.writes) for index in writer.successors]
    seen = set(paths)
    while paths:
        index, live = paths.pop()
        step = program[index]
        if step.name in _JUMPS or not live.isdisjoint(step.reads):
            yield step
        if left := live - step.writes:
            following = {(successor, left) for successor in step.successors} - seen
            seen |= following
            paths += following
