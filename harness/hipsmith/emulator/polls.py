"""Finds the loads with which a wave waits for a flag.

Nothing in the encoding tells `while (!flag) {}` from a read of data, yet the scheduler must let
other waves run there, the sanitizer must take it for synchronisation, and the clock must not count
its repeats. A poll is a load on a cycle that stores nothing, whose value decides whether the cycle
goes on, and that is volatile or reads the same address each time round.
"""

from collections import deque
from collections.abc import Sequence

from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.native import Effect, Unit
from hipsmith.emulator.syntax import Register

_LONGEST_SEARCH = 256  # instructions
_READS_MEMORY = (Effect.LOAD, Effect.ATOMIC, Effect.COMPARE_SWAP)


def in_loops(instructions: Sequence[Instruction]) -> set[int]:
    """The indices that lie between a backward branch and its target."""
    branches = ((each.target, each.index) for each in instructions if each.target is not None)
    return {index for target, branch in branches for index in range(target, branch + 1)}


def mark_polls(program: Sequence[Instruction]) -> None:
    """Set `polls` on each such load and on the backward branches of its cycle."""
    in_a_loop = in_loops(program)
    loads = [each for each in program if each.effect in _READS_MEMORY and each.writes]
    for load in loads:
        cycle = _shortest_quiet_cycle(program, load) if load.index in in_a_loop else None
        if cycle and _steers(cycle) and ("sc1" in load.syntax.modifiers or _stays_put(cycle)):
            load.polls = True
            for step, following in zip(cycle, [*cycle[1:], load], strict=True):
                step.polls |= following.index == step.target and following.index <= step.index

    # The compiler often peels a loop's first try off. The copy has the same place in the source.
    places = {(load.name, load.statement.location) for load in loads if load.polls}
    for load in loads:
        load.polls |= bool(load.frames) and (load.name, load.statement.location) in places


def _is_quiet(instruction: Instruction) -> bool:
    writes_memory = instruction.effect in (Effect.STORE, Effect.LOAD_TO_LDS)
    spills = instruction.name.startswith("scratch_")
    return instruction.unit not in (Unit.MATRIX, Unit.BARRIER) and (spills or not writes_memory)


def _shortest_quiet_cycle(
    program: Sequence[Instruction], load: Instruction
) -> list[Instruction] | None:
    """The instructions from `load` round to just before it, by breadth-first search."""
    came_from: dict[int, Instruction] = {}
    queue = deque([load])
    while queue and len(came_from) < _LONGEST_SEARCH:
        current = queue.popleft()
        for index in current.successors:
            if index == load.index:
                cycle = [current]
                while cycle[-1] is not load:
                    cycle.append(came_from[cycle[-1].index])
                return cycle[::-1]
            if index not in came_from and _is_quiet(program[index]):
                came_from[index] = current
                queue.append(program[index])
    return None


def _spread(marked: set[Register], instruction: Instruction, *, is_source: bool) -> None:
    if is_source or marked & instruction.reads:
        marked |= instruction.writes
    else:
        marked -= instruction.writes


def _steers(cycle: list[Instruction]) -> bool:
    """Whether the loaded value reaches one of the cycle's branches."""
    marked: set[Register] = set()
    for step in cycle * 2:
        if step.target is not None and marked & step.reads:
            return True
        _spread(marked, step, is_source=step is cycle[0])
    return False


def _stays_put(cycle: list[Instruction]) -> bool:
    """Whether the load's operands are the same each time round."""
    varying = {register for step in cycle for register in step.writes}
    for step in cycle:
        _spread(varying, step, is_source=step.effect != Effect.NONE)
    return not varying & cycle[0].reads
