"""Finds missing wait states.

Hardware does not interlock these dependencies. The compiler pads its own instructions with s_nop,
but it does not look inside an asm statement, and there are two rules that it does not know.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hipsmith.emulator import Instruction, Unit
from hipsmith.sanitizer.wait_states import (
    Registers,
    Rule,
    matrix_passes,
    padded_rules,
    unpadded_rules,
)
from hipsmith.target import Target


class Hazard(NamedTuple):
    message: str
    advice: str
    cause: Instruction | None = None
    is_certain: bool = False  # hardware gives a wrong value, however its waves take turns


class _Breach(NamedTuple):
    second: Instruction
    needed: int
    waited: int
    elapsed: int  # the same, with the least time for which other MFMAs wait for the matrix unit


def find_hazards(
    instructions: Sequence[Instruction], target: Target, *, trust_compiler: bool = True
) -> dict[int, Hazard]:
    """By the index of the instruction that comes too soon."""
    hazards = {each.index: _SCALAR_SCALE for each in instructions if _has_scalar_scale(each)}
    program = {each.index: each for each in instructions}
    all_padded = trust_compiler and not any(each.handwritten for each in instructions)
    for first in instructions:
        for rule in () if all_padded else padded_rules(first, target):
            for breach in _breaches(program, first, rule):
                if first.handwritten or breach.second.handwritten or not trust_compiler:
                    reason = "the compiler does not pad hand-written assembly"
                    hazard = _too_soon(first, breach, reason)
                    if rule.awaits_matrix and breach.elapsed < breach.needed:
                        hazards[breach.second.index] = hazard._replace(is_certain=True)
                    hazards.setdefault(breach.second.index, hazard)
        for rule in unpadded_rules(first):
            for breach in _breaches(program, first, rule):
                reason = "the compiler leaves it out here, even between instructions of its own"
                hazards.setdefault(breach.second.index, _too_soon(first, breach, reason))
    return hazards


_SCALAR_SCALE = Hazard(
    "an MFMA's scale is not in a VGPR, where hardware reads bits 30:23 of it, as of a float",
    'force the scale into a VGPR with asm("" : "+v"(scale))',
)


def _has_scalar_scale(instruction: Instruction) -> bool:
    scales = instruction.syntax.operands[4:6] if "mfma_scale" in instruction.name else ()
    return instruction.handwritten and any(scale.file != "v" for scale in scales)


def _too_soon(first: Instruction, breach: _Breach, reason: str) -> Hazard:
    needed, waited = breach.needed, breach.waited
    states = f"{needed} wait state{'s' * (needed > 1)}"
    message = f"this instruction needs {states} after `{first.text}`, and has {waited}"
    return Hazard(message, f"put `s_nop {needed - waited - 1}` between them; {reason}", first)


def _breaches(program: dict[int, Instruction], first: Instruction, rule: Rule) -> Iterator[_Breach]:
    """What may come too soon after `first`."""
    busy = matrix_passes(first) - 1 if first.unit == Unit.MATRIX else 0
    paths: list[tuple[int, Registers, int, int, int]] = [
        (index, rule.registers, 0, 0, busy) for index in first.successors
    ]
    while paths:
        index, at_stake, waited, elapsed, busy = paths.pop()
        if not (second := program.get(index)):
            continue
        if second.unit == Unit.MATRIX:
            elapsed = max(elapsed, busy)
            busy = elapsed + matrix_passes(second)
        if waited < (needed := rule.needed(first, second, at_stake)):
            yield _Breach(second, needed, waited, elapsed)
        states = second.syntax.operands[0].value % 16 + 1 if second.name == "s_nop" else 1
        if waited + states < rule.longest and (left := at_stake - second.writes):
            paths += [
                (following, left, waited + states, elapsed + states, busy)
                for following in second.successors
            ]
