"""Fills in the structure that the core executes. A modifier is honoured or refused, never skipped."""

from hipsmith.emulator import abi, lane_maps
from hipsmith.emulator.syntax import Operand, Syntax, UnsupportedError

POLLS = 1 << 8
_FLAGS = {
    name: 1 << bit
    for bit, name in enumerate(("clamp", "bound_ctrl", "sc0", "sc1", "nt", "offen", "idxen", "glc"))
}
_FILES = {"": 0, "constant": 1, "s": 2, "v": 3, "a": 3}
_WRAPPERS = {"neg": 1, "abs": 2, "sext": 4}
_PRESERVE, _SELECT, _DPP = 8, 16, 32
_SELECTS = ("DWORD", "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1")
_UNUSED = {"UNUSED_PAD": 0, "UNUSED_SEXT": _WRAPPERS["sext"], "UNUSED_PRESERVE": _PRESERVE}
_NUMBERS = {"offset", "offset0", "offset1", "cbsz", "blgp", "bitop3", "vmcnt", "lgkmcnt"}
_BIT_LISTS = {"op_sel", "op_sel_hi", "neg_lo", "neg_hi"}

# A row accepts a modifier by its own name, or by its family's.
_FAMILIES = {
    **dict.fromkeys(("sext", "src0_sel", "src1_sel", "dst_sel", "dst_unused"), "sdwa"),
    **dict.fromkeys((*lane_maps.CONTROLS, "row_mask", "bank_mask", "bound_ctrl"), "dpp"),
    **dict.fromkeys(("mul", "div"), "omod"),
    "op_sel": "halves",
}


def encode(syntax: Syntax, first_accumulator: int) -> abi.Instruction:
    """AGPRs are numbered from `first_accumulator`, in one file with the VGPRs."""
    _check_modifiers(syntax)
    record = abi.Instruction(
        execute=syntax.opcode.handler,
        opcode=syntax.opcode.address,
        output_scale=1,
        op_sel_hi=0b111 if syntax.name.startswith("v_pk_") else 0,
        vmcnt=abi.NO_WAIT,
        lgkmcnt=abi.NO_WAIT,
        operand_count=len(syntax.operands),
    )
    for slot, operand in enumerate(syntax.operands):
        record.operands[slot] = _encode_operand(operand, first_accumulator)
    try:
        for name, value in syntax.modifiers.items():
            _apply(record, name, value)
        _apply_selects(record, syntax)
        _apply_dpp(record, syntax)
    except (ValueError, LookupError, ZeroDivisionError) as error:
        raise UnsupportedError(f"these modifiers of {syntax.name}") from error
    return record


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


def _numbers(value: str) -> list[int]:
    return [int(number, 0) for number in value.strip("[]").split(",") if number]


def _apply(record: abi.Instruction, name: str, value: str) -> None:
    if name in _FLAGS:
        record.flags |= _FLAGS[name]
    elif name in _NUMBERS:
        setattr(record, name.removesuffix("0"), int(value, 0))
    elif name in _BIT_LISTS:
        setattr(record, name, sum(bit << place for place, bit in enumerate(_numbers(value))))
    elif name in ("mul", "div"):
        record.output_scale = int(value) if name == "mul" else 1 / int(value)


def _source_slots(syntax: Syntax) -> list[int]:
    shown = syntax.operands[: len(syntax.opcode.explicit)]
    return [slot for slot, operand in enumerate(shown) if not operand.written]


def _select(operand: abi.Operand, part: str, unused: str = "UNUSED_PAD") -> None:
    if part == "DWORD":
        return
    operand.select = _SELECTS.index(part)
    operand.modifiers |= _SELECT | _UNUSED[unused]
    if unused == "UNUSED_PRESERVE":
        operand.access |= 1


def _apply_selects(record: abi.Instruction, syntax: Syntax) -> None:
    """SDWA's selects, and op_sel where it picks halves, both become a part of each register."""
    modifiers, sources = syntax.modifiers, _source_slots(syntax)
    for slot, name in zip(sources, ("src0_sel", "src1_sel"), strict=False):
        _select(record.operands[slot], modifiers.get(name, "DWORD"))
    if "dst_sel" in modifiers:
        _select(record.operands[0], modifiers["dst_sel"], modifiers["dst_unused"])

    if "halves" in syntax.opcode.modifiers:
        upper = _numbers(modifiers.get("op_sel", "")) or [0] * (len(sources) + 1)
        for slot, high in zip(sources, upper, strict=False):
            _select(record.operands[slot], "WORD_1" if high else "DWORD")
        if syntax.opcode.explicit[0].endswith("16"):
            _select(record.operands[0], f"WORD_{upper[-1]}", "UNUSED_PRESERVE")


def _apply_dpp(record: abi.Instruction, syntax: Syntax) -> None:
    modifiers = syntax.modifiers
    for control in modifiers.keys() & lane_maps.CONTROLS.keys():
        record.lane_map = lane_maps.dpp_map(control, _numbers(modifiers[control]))
        masks = (int(modifiers.get(name, "15"), 0) for name in ("row_mask", "bank_mask"))
        record.dpp_lanes = lane_maps.dpp_lanes(*masks)
        record.operands[_source_slots(syntax)[0]].modifiers |= _DPP
