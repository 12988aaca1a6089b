"""A kernel's innermost loops that load, and what their waits do to the loads in flight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from hipsmith.emulator import Effect, Instruction, Unit

_MOVES = ("v_mov_b", "v_accvgpr_")


@dataclass(frozen=True)
class Drain:
    """An `s_waitcnt vmcnt(0)` in a loop."""

    wait: Instruction
    loads: list[Instruction]  # issued since the drain before it
    following: list[Instruction]  # from it to the next load, so they run with none in flight

    @property
    def loads_to_lds(self) -> bool:
        return any(each.effect == Effect.LOAD_TO_LDS for each in self.loads)

    @property
    def is_early(self) -> bool:
        """Whether the last load's result is only moved, or not read, before the next is issued."""
        loaded = self.loads[-1].writes
        readers = (each for each in self.following if each.reads & loaded)
        return bool(loaded) and all(each.name.startswith(_MOVES) for each in readers)


@dataclass(frozen=True)
class Loop:
    body: Sequence[Instruction]  # those that ran

    @property
    def multiplies(self) -> bool:
        return any(each.unit == Unit.MATRIX for each in self.body)

    def drains(self) -> Iterator[Drain]:
        for at, wait in enumerate(self.body):
            if not _is_drain(wait):
                continue
            around = [*self.body[at + 1 :], *self.body[:at]]
            earlier = takewhile(lambda each: not _is_drain(each), reversed(around))
            if loads := [*filter(_is_load, earlier)][::-1]:
                yield Drain(wait, loads, [*takewhile(lambda each: not _is_load(each), around)])


def loading_loops(ran: Sequence[Instruction]) -> list[Loop]:
    """`ran` has the instructions that were executed, in their order in the program."""
    # Of several branches back to one place, the last ends the loop.
    ends = {i.target: i.index for i in ran if i.target is not None and i.target <= i.index}
    bodies = {
        (first, last): [each for each in ran if first <= each.index <= last]
        for first, last in ends.items()
    }
    loading = [span for span, body in bodies.items() if any(map(_is_load, body))]
    return [
        Loop(bodies[first, last])
        for first, last in loading
        if not any(first < inner and end <= last for inner, end in loading)
    ]


def _is_load(instruction: Instruction) -> bool:
    is_vector = instruction.unit in (Unit.VECTOR_MEMORY, Unit.FLAT)
    return is_vector and instruction.effect in (Effect.LOAD, Effect.LOAD_TO_LDS)


def _is_drain(instruction: Instruction) -> bool:
    return instruction.unit == Unit.WAIT and "vmcnt(0)" in instruction.text
