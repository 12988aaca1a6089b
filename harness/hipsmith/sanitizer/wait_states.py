"""The wait states that hardware needs between two instructions.

These are tables 11 and 38 of AMD's CDNA4 manual, with LLVM's numbers where the two differ, and for
gfx942. Rows on instructions that the emulator refuses are left out: s_setvskip, s_sendmsg, s_rfe,
and VCCZ or EXECZ as data.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hipsmith.emulator import Effect, Instruction, Unit
from hipsmith.emulator.lane_maps import CONTROLS
from hipsmith.emulator.syntax import EXEC, M0, VCC, Operand, Register, Select, Unused
from hipsmith.target import Target

Registers = frozenset[Register]

_VALU = (Unit.VECTOR, Unit.TRANSCENDENTAL)
_ALU = (*_VALU, Unit.MATRIX)
_VECTOR_MEMORY = (Unit.VECTOR_MEMORY, Unit.FLAT)
_LANE_READS = ("v_readlane_b32", "v_readfirstlane_b32")
_CARRY_IN = ("v_addc_", "v_subb")
_EXEC = frozenset({("s", EXEC), ("s", EXEC + 1)})


class Rule(NamedTuple):
    """What must keep its distance from one instruction."""

    # Of the two instructions, and those of `registers` that nothing between them has overwritten.
    needed: Callable[[Instruction, Instruction, Registers], int]
    registers: Registers
    longest: int
    awaits_matrix: bool = False  # an MFMA's result is surely not there any sooner


def padded_rules(first: Instruction, target: Target) -> Iterator[Rule]:
    """The rules that the compiler keeps between instructions of its own."""
    if first.unit in _VALU:
        if vectors := frozenset(each for each in first.writes if each[0] != "s"):
            yield Rule(_after_vector_result, vectors, 3)
        if scalars := first.writes - vectors:
            yield Rule(_after_scalar_result, scalars, 5)
    elif first.unit == Unit.MATRIX:
        latencies = _latencies(first, target)
        needed = functools.partial(_after_matrix, latencies)
        yield Rule(needed, first.writes, max(latencies), awaits_matrix=True)
        if _is_xdl(first) and (addend := _addend(first) - first.writes):
            yield Rule(_before_addend_is_read, addend, matrix_passes(first) - 1)
    elif first.name.startswith("s_setreg"):
        yield Rule(_after_setreg, frozenset({("hwreg", _hardware_register(first))}), 2)
    elif first.unit == Unit.SCALAR and ("s", M0) in first.writes:
        yield Rule(_after_m0, frozenset({("s", M0)}), 1)
    elif (data := _wide_data(first)) and not _has_scalar_offset(first):
        yield Rule(_after_wide_store, data.registers, 2)


def unpadded_rules(first: Instruction) -> Iterator[Rule]:
    """The rules that ROCm 7.1's compiler does not know: LLVM's changes 218363 and 197267."""
    if first.unit == Unit.MATRIX and _is_xdl(first):
        yield Rule(_in_mixed_chain, first.writes, matrix_passes(first) + 1)
    elif (data := _wide_data(first)) and _has_scalar_offset(first):
        yield Rule(_after_offset_store, data.registers, 1)


def _is_dpp(instruction: Instruction) -> bool:
    return not CONTROLS.keys().isdisjoint(instruction.syntax.modifiers)


def _keeps_rest(instruction: Instruction) -> bool:
    """Whether it writes part of a register and leaves the other bits."""
    syntax = instruction.syntax
    return (
        syntax.number("dst_unused") == Unused.PRESERVE
        or instruction.name.startswith(("v_fma_mixlo", "v_fma_mixhi"))
        or ("halves" in syntax.opcode.modifiers and syntax.opcode.explicit[0].endswith("16"))
    )


def _writes_upper_part(instruction: Instruction) -> bool:
    name, syntax = instruction.name, instruction.syntax
    if name.startswith(("v_pk_", "v_dot", "v_fma_mix")):
        return name == "v_fma_mixhi_f16"
    picks = syntax.modifiers.get("op_sel", ())
    picks_byte = "pk_fp4" in name or ("_sr_" in name and "halves" not in syntax.opcode.modifiers)
    destination = picks[2:] if picks_byte else picks[-1:]
    return syntax.number("dst_sel") != Select.DWORD or (
        any(destination) and (syntax.operands[0].read or _keeps_rest(instruction))
    )


def _after_vector_result(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    is_read = not at_stake.isdisjoint(second.reads)
    is_written = second.unit in _VALU and not at_stake.isdisjoint(second.writes)
    if first.name.startswith("v_dot"):
        if second.name != first.name:
            return 3 if is_read or is_written else 0
        # Only the running sum is forwarded.
        if any(at_stake & factor.registers for factor in second.syntax.operands[1:3]):
            return 3
    if not is_read:
        return int(is_written and _keeps_rest(second) and _writes_upper_part(first))
    if second.unit == Unit.MATRIX or _is_dpp(second) or second.name.startswith("v_permlane"):
        return 2
    if second.unit not in _VALU:
        return 0
    after_transcendental = first.unit == Unit.TRANSCENDENTAL and second.unit != first.unit
    return int(second.name in _LANE_READS or after_transcendental or _writes_upper_part(first))


def _after_scalar_result(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    if at_stake & _EXEC:
        if _is_dpp(second):
            return 5
        crosses_lanes = second.name.startswith((*_LANE_READS, "v_writelane", "v_permlane"))
        if second.unit == Unit.MATRIX or crosses_lanes:
            return 4
    # v_cmpx reads EXEC as a mask, like every vector instruction, and not as a constant.
    shown = second.syntax.operands[:-1] if "cmpx" in second.name else second.syntax.operands
    if not any(operand.read and operand.registers & at_stake for operand in shown):
        return 0
    if second.unit in _VECTOR_MEMORY:
        return 5
    if second.unit not in _ALU:
        return 0
    last = second.syntax.operands[-1].registers & at_stake
    picks_lane = last and second.name in ("v_readlane_b32", "v_writelane_b32")
    if picks_lane or (second.name.startswith("v_div_fmas") and ("s", VCC) in at_stake):
        return 4
    return 0 if last and second.name.startswith(_CARRY_IN) else 2


def matrix_passes(matrix: Instruction) -> int:
    syntax = matrix.syntax
    formats = syntax.number("cbsz"), syntax.number("blgp")
    has_fp8 = matrix.name.endswith("f8f6f4") and min(formats) < 2
    return (syntax.opcode.cycles << has_fp8) // 4


def _is_sparse(matrix: Instruction) -> bool:
    return matrix.name.startswith("v_smfmac")


def _addend(matrix: Instruction) -> Registers:
    return matrix.syntax.operands[0 if _is_sparse(matrix) else 3].registers


def _factors(matrix: Instruction) -> tuple[Operand, ...]:
    """A and B, with their scales or with a sparse A's indices."""
    operands = matrix.syntax.operands
    return operands[1:] if _is_sparse(matrix) else (*operands[1:3], *operands[4:])


def _is_xdl(matrix: Instruction) -> bool:
    """The instructions on f32 and f64 factors run in the vector ALU, the others in the XDL unit."""
    return not matrix.name.endswith(("_f32", "_f64"))


class _Latencies(NamedTuple):
    """The wait states after an MFMA, by what uses its result."""

    alu: int  # a VALU instruction, or an MFMA that takes it for a factor or a scale
    memory: int
    same_addend: int  # an MFMA whose C is exactly that result
    other_addend: int  # one whose C overlaps it


def _latencies(matrix: Instruction, target: Target) -> _Latencies:
    assert target.matrix is not None
    passes, extra, double = matrix_passes(matrix), target.matrix.extra, target.matrix.f64_passes
    if matrix.name.endswith("_f64"):
        is_small = "4x4x4" in matrix.name
        return _Latencies(6, 9, 4, 4) if is_small else _Latencies(double + 3, 18, 0, double + 1)
    same_addend = 2 if passes == 2 else 0
    if not _is_xdl(matrix):
        return _Latencies(passes + 2, passes + 2, same_addend, passes)
    result = 5 if passes == 2 else passes + 3 + extra
    return _Latencies(result, result, same_addend, passes + 1 + extra)


def _after_matrix(
    latencies: _Latencies, first: Instruction, second: Instruction, at_stake: Registers
) -> int:
    is_read = not at_stake.isdisjoint(second.reads)
    if not is_read and (second.unit not in _VALU or at_stake.isdisjoint(second.writes)):
        return 0
    if second.unit != Unit.MATRIX:
        return latencies.alu if second.unit in _VALU else latencies.memory
    if any(at_stake & factor.registers for factor in _factors(second)):
        return latencies.alu
    if _addend(second) == first.writes:
        return latencies.same_addend
    if _is_xdl(second) and not _is_xdl(first):
        return 0
    return (
        3
        if matrix_passes(first) == 2 and _is_xdl(first) != _is_xdl(second)
        else latencies.other_addend
    )


def _in_mixed_chain(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    """An accumulator is forwarded only from one MFMA to another of the same kind."""
    if second.unit != Unit.MATRIX or _addend(second) != at_stake:
        return 0
    kinds = {(each.name.replace("_scale", ""), matrix_passes(each)) for each in (first, second)}
    return matrix_passes(first) + 1 if len(kinds) > 1 else 0


def _before_addend_is_read(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    return matrix_passes(first) - 1 if second.unit in _VALU and at_stake & second.writes else 0


def _hardware_register(instruction: Instruction) -> int:
    syntax = instruction.syntax
    return syntax.operands[syntax.opcode.explicit.index("immediate")].value % 64


def _after_setreg(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    is_access = second.name.startswith(("s_setreg", "s_getreg"))
    return 2 if is_access and ("hwreg", _hardware_register(second)) in at_stake else 0


def _after_m0(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    by_name = second.name.startswith(("s_movrel", "ds_read_addtid", "ds_write_addtid"))
    # The manual's row leaves out buffer loads, and AMD's own kernels leave no gap before them.
    return int(by_name or (second.effect == Effect.LOAD_TO_LDS and "buffer" not in second.name))


def _wide_data(instruction: Instruction) -> Operand | None:
    """What a store or a compare-and-swap sends to memory, if that is more than two registers."""
    sends = instruction.effect in (Effect.STORE, Effect.COMPARE_SWAP)
    if not sends or instruction.unit not in _VECTOR_MEMORY:
        return None
    sources = [operand for operand in instruction.syntax.operands if operand.read]
    data = sources[0 if instruction.name.startswith("buffer_") else 1]
    return data if data.count > 2 else None


def _has_scalar_offset(store: Instruction) -> bool:
    return store.name.startswith("buffer_") and store.syntax.operands[3].file == "s"


def _after_wide_store(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    # The manual also asks for one before a load, which neither LLVM nor AMD's own kernels give.
    return 2 if second.unit in _ALU and at_stake & second.writes else 0


def _after_offset_store(first: Instruction, second: Instruction, at_stake: Registers) -> int:
    return int(second.unit in _ALU and not at_stake.isdisjoint(second.writes))
