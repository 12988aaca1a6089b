"""Finds missing wait states.

Hardware does not interlock these dependencies. The compiler pads its own instructions with s_nop,
but it does not look inside an asm statement, and there are two rules that it does not know.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hipsmith.emulator import Instruction
from hipsmith.sanitizer.wait_states import Registers, Rule, padded_rules, unpadded_rules
from hipsmith.target import DEFAULT, Target


class Hazard(NamedTuple):
    message: str
    advice: str
    cause: Instruction | None = None


def find_hazards(
    instructions: Sequence[Instruction], target: Target = DEFAULT, *, trust_compiler: bool = True
) -> dict[int, Hazard]:
    """By the index of the instruction that comes too soon."""
    hazards = {each.index: _SCALAR_SCALE for each in instructions if _has_scalar_scale(each)}
    program = {each.index: each for each in instructions}
    all_padded = trust_compiler and not any(each.handwritten for each in instructions)
    for first in instructions:
        for rule in () if all_padded else padded_rules(first, target):
            for second, needed, waited in _breaches(program, first, rule):
                if first.handwritten or second.handwritten or not trust_compiler:
                    reason = "the compiler does not pad hand-written assembly"
                    hazards.setdefault(second.index, _too_soon(first, needed, waited, reason))
        for rule in unpadded_rules(first):
            for second, needed, waited in _breaches(program, first, rule):
                reason = "the compiler leaves it out here, even between instructions of its own"
                hazards.setdefault(second.index, _too_soon(first, needed, waited, reason))
    return hazards


_SCALAR_SCALE = Hazard(
    "an MFMA's scale is not in a VGPR, where hardware reads bits 30:23 of it, as of a float",
    'force the scale into a VGPR with asm("" : "+v"(scale))',
)


def _has_scalar_scale(instruction: Instruction) -> bool:
    scales = instruction.syntax.operands[4:6] if "mfma_scale" in instruction.name else ()
    return instruction.handwritten and any(scale.file != "v" for scale in scales)


def _too_soon(first: Instruction, needed: int, waited: int, reason: str) -> Hazard:
    states = f"{needed} wait state{'s' * (needed > 1)}"
    message = f"this instruction needs {states} after `{first.text}`, and has {waited}"
    return Hazard(message, f"put `s_nop {needed - waited - 1}` between them; {reason}", first)


def _breaches(
    program: dict[int, Instruction], first: Instruction, rule: Rule
) -> Iterator[tuple[Instruction, int, int]]:
    """What may come too soon after `first`, with the wait states that it needs and has."""
    paths: list[tuple[int, Registers, int]] = [(at, rule.registers, 0) for at in first.successors]
    while paths:
        index, at_stake, waited = paths.pop()
        if not (second := program.get(index)):
            continue
        if waited < (needed := rule.needed(first, second, at_stake)):
            yield second, needed, waited
        waited += second.syntax.operands[0].value % 16 + 1 if second.name == "s_nop" else 1
        if waited < rule.longest and (left := at_stake - second.writes):
            paths += [(following, left, waited) for following in second.successors]
