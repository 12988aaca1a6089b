"""Finds missing wait states around inline assembly.

Hardware does not interlock these dependencies. The compiler pads its own instructions with s_nop,
but it does not look inside an asm statement.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hipsmith.emulator import Effect, Instruction, Unit
from hipsmith.emulator.lane_maps import CONTROLS
from hipsmith.emulator.syntax import EXEC, M0, SCC, VCC, Register

Registers = frozenset[Register]
# The wait states needed between two instructions, given the first's registers still at stake.
Rule = Callable[[Instruction, Instruction, Registers], int]

_VALU = (Unit.VECTOR, Unit.TRANSCENDENTAL)
_VECTOR_MEMORY = (Unit.VECTOR_MEMORY, Unit.FLAT)
_LANE_ACCESS = ("v_readlane_b32", "v_readfirstlane_b32", "v_writelane_b32")
_CARRY_IN = ("v_addc_", "v_subb")
_EXEC = frozenset({("s", EXEC), ("s", EXEC + 1)})


class Hazard(NamedTuple):
    message: str
    advice: str
    cause: Instruction | None = None


def find_hazards(
    instructions: Sequence[Instruction], *, trust_compiler: bool = True
) -> dict[int, Hazard]:
    """By the index of the instruction that comes too soon."""
    hazards = {each.index: _SCALAR_SCALE for each in instructions if _has_scalar_scale(each)}
    if trust_compiler and not any(each.handwritten for each in instructions):
        return hazards
    by_index = {each.index: each for each in instructions}
    for first in instructions:
        for rule, registers, horizon in _rules_after(first):
            for second, at_stake, waited in _followers(by_index, first, registers, horizon):
                by_hand = first.handwritten or second.handwritten
                if (by_hand or not trust_compiler) and waited < rule(first, second, at_stake):
                    needed = rule(first, second, at_stake)
                    hazards.setdefault(second.index, _too_soon(first, needed, waited))
    return hazards


_SCALAR_SCALE = Hazard(
    "an MFMA's scale is not in a VGPR, where hardware reads bits 30:23 of it, as of a float; only "
    "newer compilers move a builtin's scale there themselves",
    'force the scale into a VGPR with asm("" : "+v"(scale))',
)


def _has_scalar_scale(instruction: Instruction) -> bool:
    scales = instruction.syntax.operands[4:6] if "mfma_scale" in instruction.name else ()
    return any(scale.file != "v" for scale in scales)


def _too_soon(first: Instruction, needed: int, waited: int) -> Hazard:
    states = f"{needed} wait state{'s' * (needed > 1)}"
    message = f"this instruction needs {states} after `{first.text}`, and has {waited}"
    advice = f"put `s_nop {needed - waited - 1}` between them; the compiler does not pad inline asm"
    return Hazard(message, advice, first)


def _followers(
    program: dict[int, Instruction], first: Instruction, registers: Registers, horizon: int
) -> Iterator[tuple[Instruction, Registers, int]]:
    """What may run within `horizon` wait states of `first`, and how many have passed by then."""
    paths = [(index, registers, 0) for index in first.successors]
    while paths:
        index, at_stake, waited = paths.pop()
        if not (second := program.get(index)):
            continue
        yield second, at_stake, waited
        waited += second.syntax.operands[0].value + 1 if second.name == "s_nop" else 1
        if waited < horizon and (left := at_stake - second.writes):
            paths += [(following, left, waited) for following in second.successors]


def _rules_after(first: Instruction) -> Iterator[tuple[Rule, Registers, int]]:
    """The rules that begin at `first`, each with its registers and its longest wait."""
    if first.unit in _VALU:
        if vectors := frozenset(each for each in first.writes if each[0] != "s"):
            yield _after_vector_result, vectors, 3
        if scalars := first.writes - vectors:
            yield _after_scalar_result, scalars, 5
    elif first.unit == Unit.MATRIX:
        yield _after_matrix, first.writes, _passes(first) + 4
    elif first.unit == Unit.SCALAR and ("s", M0) in first.writes:
        yield _after_m0, first.writes - {("s", SCC)}, 1
    elif first.unit in _VECTOR_MEMORY and first.effect == Effect.STORE:
        operands = first.syntax.operands
        is_buffer = first.name.startswith("buffer_")
        data = operands[0 if is_buffer else 1]
        if data.count > 2 and not (is_buffer and operands[3].file == "s"):
            yield _after_wide_store, data.registers, 2


def _is_dpp(instruction: Instruction) -> bool:
    return not CONTROLS.keys().isdisjoint(instruction.syntax.modifiers)


def _writes_upper_part(instruction: Instruction) -> bool:
    modifiers = instruction.syntax.modifiers
    if instruction.name.startswith(("v_pk_", "v_dot", "v_fma_mix")):
        return instruction.name == "v_fma_mixhi_f16"
    picks = modifiers.get("op_sel", "[0]").strip("[]").split(",")
    destination = picks[2:] if "cvt_scalef32_pk_fp4" in instruction.name else picks[-1:]
    keeps_rest = (
        instruction.syntax.operands[0].read or "halves" in instruction.syntax.opcode.modifiers
    )
    return modifiers.get("dst_sel", "DWORD") != "DWORD" or (keeps_rest and "1" in destination)


def _after_vector_result(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    if at_stake.isdisjoint(second.reads):
        return 0
    if first.name.startswith("v_dot") and second.name != first.name:
        return 3
    if second.unit == Unit.MATRIX or _is_dpp(second) or second.name.startswith("v_permlane"):
        return 2
    if second.unit not in _VALU:
        return 0
    after_transcendental = first.unit == Unit.TRANSCENDENTAL and second.unit != first.unit
    return int(second.name in _LANE_ACCESS[:2] or after_transcendental or _writes_upper_part(first))


def _after_scalar_result(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    if at_stake & _EXEC:
        if _is_dpp(second):
            return 5
        if second.unit == Unit.MATRIX or second.name.startswith((*_LANE_ACCESS, "v_permlane")):
            return 4
    if at_stake.isdisjoint(second.reads):
        return 0
    if second.unit in _VECTOR_MEMORY:
        return 5
    if second.unit not in _VALU:
        return 0
    last = second.syntax.operands[-1].registers & at_stake
    picks_lane = last and second.name in ("v_readlane_b32", "v_writelane_b32")
    if picks_lane or (second.name.startswith("v_div_fmas") and ("s", VCC) in at_stake):
        return 4
    return 0 if last and second.name.startswith(_CARRY_IN) else 2


def _passes(matrix: Instruction) -> int:
    formats = (int(matrix.syntax.modifiers.get(side, "0")) for side in ("cbsz", "blgp"))
    has_fp8 = matrix.name.endswith("f8f6f4") and min(formats) < 2
    return (matrix.syntax.opcode.cycles << has_fp8) // 4


def _after_matrix(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    # Results of the instructions on f32 and f64 inputs are ready sooner.
    passes = _passes(first) - 2 * first.name.endswith(("_f32", "_f64"))
    if second.unit != Unit.MATRIX:
        touched = second.reads | second.writes if second.unit in _VALU else second.reads
        return 0 if at_stake.isdisjoint(touched) else passes + 3 + (passes != 2)
    accumulator = second.syntax.operands[3].registers
    factors = (operand.registers for operand in second.syntax.operands[1:3])
    if any(at_stake & factor for factor in factors):
        return passes + 3 + (passes != 2)
    return 0 if accumulator == first.writes or at_stake.isdisjoint(accumulator) else passes + 2


def _after_m0(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    return int(second.effect == Effect.LOAD_TO_LDS or second.name.startswith("s_movrel"))


def _after_wide_store(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    return 2 if second.unit in _VALU and at_stake & second.writes else 0
