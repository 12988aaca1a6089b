"""Fills in the record that the core executes. A modifier is honoured or refused, never skipped."""

from collections.abc import Sequence

from hipsmith.emulator import abi, lane_maps
from hipsmith.emulator.dataflow import readers
from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.native import Effect, Unit
from hipsmith.emulator.syntax import Operand, Select, Syntax, UnsupportedError, Unused

_POLLS, _COMMUNICATES, _UNUSED_RESULT = 1 << 8, 1 << 13, 1 << 14
_YIELDS, _RELATIVE = 1 << 18, 1 << 27
_FLAGS = {
    name: 1 << bit
    for bit, name in enumerate(("clamp", "bound_ctrl", "sc0", "sc1", "nt", "offen", "idxen", "glc"))
} | {"fi": 1 << 9}
_OUTPUT_SCALES = {("mul", 2): 1 << 10, ("mul", 4): 1 << 11, ("div", 2): 1 << 12}
_FILES = {"": 0, "constant": 1, "s": 2, "v": 3, "a": 3}
_WRAPPERS = {"neg": 1, "abs": 2, "sext": 4}
_PRESERVE, _SELECT, _DPP = 8, 16, 32
_UNUSED = {Unused.PAD: 0, Unused.SEXT: _WRAPPERS["sext"], Unused.PRESERVE: _PRESERVE}
_NUMBERS = {"offset", "offset0", "offset1", "cbsz", "abid", "blgp", "bitop3", "vmcnt", "lgkmcnt"}
_BIT_LISTS = {name: name for name in ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")} | {
    "neg": "neg_lo"
}

# A row accepts a modifier by its own name, or by its family's.
_FAMILIES = {
    **dict.fromkeys(("sext", "src0_sel", "src1_sel", "dst_sel", "dst_unused"), "sdwa"),
    **dict.fromkeys((*lane_maps.CONTROLS, "row_mask", "bank_mask", "bound_ctrl"), "dpp"),
    **dict.fromkeys(("mul", "div"), "clamp"),
    "op_sel": "halves",
}


def encode(syntax: Syntax, first_accumulator: int) -> abi.Instruction:
    """AGPRs are numbered from `first_accumulator`, in one file with the VGPRs."""
    _check_modifiers(syntax)
    record = abi.Instruction(
        execute=syntax.opcode.handler,
        opcode=syntax.opcode.address,
        flags=_RELATIVE if syntax.name.startswith("s_movrel") else 0,
        op_sel_hi=0b111 if syntax.name.startswith("v_pk_") else 0,
        vmcnt=abi.NO_WAIT,
        lgkmcnt=abi.NO_WAIT,
        operand_count=len(syntax.operands),
    )
    for slot, operand in enumerate(syntax.operands):
        record.operands[slot] = _encode_operand(operand, first_accumulator)
    try:
        for name, numbers in syntax.modifiers.items():
            _apply(record, name, numbers)
        _apply_selects(record, syntax)
        _apply_halves(record, syntax)
        _apply_dpp(record, syntax)
    except (ValueError, LookupError) as error:
        raise UnsupportedError(f"these modifiers of {syntax.name}") from error
    return record


def scheduling_flags(
    instruction: Instruction, program: Sequence[Instruction], *, compiled: bool
) -> int:
    """The flags that say how an instruction bears on other waves and workgroups."""
    flags, effect = _POLLS * instruction.polls, instruction.effect
    is_store = effect == Effect.STORE and instruction.unit == Unit.LDS
    if not compiled and (is_store or effect == Effect.LOAD_TO_LDS):
        return _YIELDS  # AMD's assembly kernels count on waves keeping pace after a barrier
    if effect == Effect.NONE or instruction.unit == Unit.LDS or "scratch" in instruction.name:
        return flags
    if instruction.polls or effect not in (Effect.LOAD, Effect.LOAD_TO_LDS):
        return flags | _COMMUNICATES
    # Such a load only warms the caches for a later atomic, so any value will do.
    is_coherent = effect == Effect.LOAD and "sc1" in instruction.syntax.modifiers
    if is_coherent and next(readers(program, instruction), None) is None:
        return flags | _UNUSED_RESULT
    return flags


def _check_modifiers(syntax: Syntax) -> None:
    accepted = syntax.opcode.modifiers | set(syntax.opcode.name.split()[1:])
    wrappers = (wrapper for operand in syntax.operands for wrapper in operand.wrappers)
    for name in (*syntax.modifiers, *wrappers):
        if name not in accepted and _FAMILIES.get(name) not in accepted:
            raise UnsupportedError(f"the modifier {name} of {syntax.name}")


def _encode_operand(operand: Operand, first_accumulator: int) -> abi.Operand:
    return abi.Operand(
        value=operand.value,
        index=operand.index + (first_accumulator if operand.file == "a" else 0),
        file=_FILES[operand.file],
        count=operand.count,
        access=operand.read | operand.written << 1,
        modifiers=sum(_WRAPPERS[wrapper] for wrapper in operand.wrappers),
    )


def _apply(record: abi.Instruction, name: str, numbers: tuple[int, ...]) -> None:
    if name in _FLAGS:
        record.flags |= _FLAGS[name]
    elif name in ("mul", "div"):
        record.flags |= _OUTPUT_SCALES[name, numbers[0]]
    elif name in _NUMBERS:
        setattr(record, name.removesuffix("0"), numbers[0])
    elif name in _BIT_LISTS:
        bits = sum(bit << place for place, bit in enumerate(numbers))
        setattr(record, _BIT_LISTS[name], bits)


def _source_slots(syntax: Syntax) -> list[int]:
    shown = syntax.operands[: len(syntax.opcode.explicit)]
    return [slot for slot, operand in enumerate(shown) if not operand.written]


def _select(operand: abi.Operand, part: Select, unused: Unused = Unused.PAD) -> None:
    if part == Select.DWORD:
        return
    operand.select = part
    operand.modifiers |= _SELECT | _UNUSED[unused]
    if unused == Unused.PRESERVE:
        operand.access |= 1


def _apply_selects(record: abi.Instruction, syntax: Syntax) -> None:
    for slot, name in zip(_source_slots(syntax), ("src0_sel", "src1_sel"), strict=False):
        _select(record.operands[slot], Select(syntax.number(name)))
    part, unused = syntax.number("dst_sel"), syntax.number("dst_unused")
    _select(record.operands[0], Select(part), Unused(unused))


def _apply_halves(record: abi.Instruction, syntax: Syntax) -> None:
    """Where op_sel picks the halves of registers, it becomes the same selects as SDWA's."""
    types, sources = syntax.opcode.explicit, _source_slots(syntax)
    if "mixed" in types:
        upper = record.op_sel & record.op_sel_hi | ("mixhi" in syntax.name) << len(sources)
    elif "halves" in syntax.opcode.modifiers:
        upper = record.op_sel
    else:
        return
    for bit, slot in enumerate([*sources, 0]):
        high = upper >> bit & 1
        if not types[slot].endswith(("16", "mixed")):
            if high:
                raise ValueError("op_sel picks a half of an operand that is wider")
        elif slot == 0:
            _select(record.operands[0], Select(Select.WORD_0 + high), Unused.PRESERVE)
        elif high:
            _select(record.operands[slot], Select.WORD_1)


def _apply_dpp(record: abi.Instruction, syntax: Syntax) -> None:
    modifiers = syntax.modifiers
    for control in modifiers.keys() & lane_maps.CONTROLS.keys():
        record.lane_map = lane_maps.dpp_map(control, modifiers[control])
        masks = (syntax.number(name, 15) for name in ("row_mask", "bank_mask"))
        record.dpp_lanes = lane_maps.dpp_lanes(*masks)
        record.operands[_source_slots(syntax)[0]].modifiers |= _DPP
