"""One executed instruction, from the registers that it found and those that it left."""

import re
from dataclasses import dataclass

import numpy as np

from hipsmith.debugger.formats import Words, shown
from hipsmith.debugger.matrices import read_matrices
from hipsmith.debugger.snapshot import Access, Executed, Format, Operand
from hipsmith.emulator import Effect, Instruction, Unit, abi, syntax

_NAMES = {syntax.VCC: "vcc", syntax.M0: "m0", syntax.EXEC: "exec", syntax.SCC: "scc"}
_FLOATS: dict[str, Format] = {"f64": "f64", "f32": "f32", "f16": "f16", "bf16": "bf16"}
_SCALAR, _VECTOR = 2, 3  # an operand's file


@dataclass(frozen=True)
class Registers:
    """A copy of a wave's."""

    scalars: Words
    vectors: Words  # a row for each register

    def words(self, operand: abi.Operand) -> Words:
        """A row for each lane, even of a scalar or a constant."""
        held = slice(operand.index, operand.index + operand.count)
        if operand.file == _VECTOR:
            return self.vectors[held].T
        same = self.scalars[held] if operand.file == _SCALAR else [operand.value % 2**32]
        return np.tile(np.array(same, np.uint32), (self.vectors.shape[1], 1))


@dataclass
class Stop:
    instruction: Instruction
    record: abi.Instruction  # with the registers that M0 made it use
    before: Registers
    accesses: list[Access]
    after: Registers | None = None

    def describe(self, wanted: Format | None, *, fnuz: bool) -> Executed:
        low, high = self.before.scalars[syntax.EXEC :][:2].tolist()
        executed = Executed(self.instruction.text, f"{high:08x}{low:08x}", accesses=self.accesses)
        records = self.record.operands[: self.record.operand_count]
        after = self.after or self.before
        for access, bit, registers in (("read", 1, self.before), ("written", 2, after)):
            for slot, operand in enumerate(records):
                if operand.file >= _SCALAR and operand.access & bit:
                    words = registers.words(operand)[: None if operand.file == _VECTOR else 1]
                    kind = self._format(slot, wanted)
                    name = _name(self.instruction.syntax.operands[slot])
                    executed.operands.append(
                        Operand(name, access, kind, shown(words, kind, fnuz=fnuz))  # type: ignore[arg-type]
                    )
        if self.instruction.unit == Unit.MATRIX:
            given, result = [self.before.words(each) for each in records], after.words(records[0])
            name = self.instruction.name
            executed.matrices = read_matrices(name, self.record, given, result, fnuz=fnuz)
        return executed

    def _format(self, slot: int, wanted: Format | None) -> Format:
        """The wanted format is for data. Masks and addresses stay in hex."""
        instruction, operand = self.instruction, self.instruction.syntax.operands[slot]
        if operand.file == "s" and operand.index in _NAMES:
            return "hex"
        if instruction.effect != Effect.NONE and not _holds_data(instruction, slot):
            return "hex"
        if wanted:
            return wanted
        # A conversion's name ends in the result's format and then the source's.
        narrow = re.search(r"cvt\w*?_(?:(fp4)_\w+|\w+_(fp4))$", instruction.name)
        if narrow and slot == (0 if narrow[1] else 1):
            return "fp4"
        kind = (*instruction.syntax.opcode.explicit, *[""] * 4)[slot]
        return _FLOATS.get(kind.lstrip("=+").removesuffix("x2"), "hex")


def _holds_data(instruction: Instruction, slot: int) -> bool:
    operands = instruction.syntax.operands
    if operands[slot].written or instruction.effect in (Effect.LOAD, Effect.LOAD_TO_LDS):
        return operands[slot].written
    if instruction.name.startswith("buffer_") or "addtid" in instruction.name:
        return slot == 0
    return operands[slot].file != "s" and slot > operands[0].written


def _name(operand: syntax.Operand) -> str:
    if operand.file == "s" and operand.index in _NAMES:
        return _NAMES[operand.index]
    last = operand.index + operand.count - 1
    return operand.file + (f"[{operand.index}:{last}]" if operand.count > 1 else str(last))
