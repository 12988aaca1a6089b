"""Device code in this process's memory, with each instruction decoded once."""

import ctypes
import functools
import itertools
import struct
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipsmith.emulator import abi
from hipsmith.emulator.encode import encode, scheduling_flags
from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.memory import Memory
from hipsmith.emulator.native import core, for_target
from hipsmith.emulator.polls import mark_polls
from hipsmith.emulator.syntax import Syntax, UnsupportedError, parse
from hipsmith.target import Target
from hipsmith.toolchain import DeviceCode
from hipsmith.toolchain.elf import Elf

_PAGE = 4096


class LoadedCode:
    """Its constant tables and `__device__` variables become an allocation of `memory`."""

    def __init__(self, code: DeviceCode, memory: Memory) -> None:
        self.code = code
        self.memory = memory
        self._image = _load_image(code.elf)
        self._base: int = self._image.ctypes.data
        self.instructions = self._decode()
        self._indices = {
            each.statement.address: each.index for each in self.instructions if each.statement.size
        }
        self._link_branches()
        mark_polls(self.instructions)
        self._first_accumulator = _registers_used(self.instructions, "v")
        self.records = self._encode()
        self.allocation = memory.add(self._base, self._image.size, "device variables")
        self.allocation.owner = self._image

    def symbol(self, name: str) -> tuple[int, int]:
        """The address and size of a `__constant__` or `__device__` variable."""
        offset, size = self.code.elf.objects[name]
        return self._base + offset, size

    def registers_for(self, instructions: list[Instruction]) -> int:
        """How many vector registers the emulator gives a wave that may run these."""
        plain, accumulators = (_registers_used(instructions, file) for file in "va")
        return self._first_accumulator + accumulators if accumulators else plain

    def _decode(self) -> list[Instruction]:
        """Each function's instructions in address order, each function closed by a sentinel."""
        image, read = (
            self.code.elf.image,
            functools.cache(functools.partial(_read, self.code.target)),
        )
        program: list[Instruction] = []
        for _, function in itertools.groupby(self.code.statements, lambda each: each.function):
            for each in function:
                encoding = image[each.address : each.address + each.size]
                syntax, lack = read(each.text, encoding)
                program.append(Instruction(len(program), each, syntax, unsupported=lack))
            sentinel = program[-1].statement._replace(size=0)
            program.append(Instruction(len(program), sentinel, parse("<end>")))
        return program

    def _link_branches(self) -> None:
        sentinels = (each.index for each in self.instructions if not each.statement.size)
        functions = zip(self.code.elf.functions, sentinels, strict=True)
        ends = {function.address + function.size: index for function, index in functions}
        for branch in self.instructions:
            if "label" in branch.syntax.opcode.explicit:
                address = branch.statement.address
                (words,) = struct.unpack_from("<h", self.code.elf.image, address)
                target = address + 4 + 4 * words
                branch.target = self._indices.get(target, ends.get(target))
                if branch.target is None:
                    branch.syntax = parse("<unsupported>")
                    branch.unsupported = f"an instruction at {target:#x} to branch to"

    def _encode(self) -> Any:
        array = abi.Instruction * len(self.instructions)
        records = array.from_buffer(_page_aligned(ctypes.sizeof(array)).data)
        known: dict[int, abi.Instruction] = {}
        for each in self.instructions:
            try:
                if id(each.syntax) not in known:
                    known[id(each.syntax)] = encode(each.syntax, self._first_accumulator)
                records[each.index] = known[id(each.syntax)]
            except UnsupportedError as error:
                each.unsupported = str(error)
                records[each.index] = encode(parse("<unsupported>"), 0)
            record = records[each.index]
            record.index, record.target = each.index, each.target or 0
            record.address = self._base + each.statement.address
            record.flags |= scheduling_flags(each, self.instructions, compiled=self.code.compiled)
        core().hipsmith_link(records, len(records))
        return records


def _page_aligned(size: int) -> NDArray[np.uint8]:
    storage = np.zeros(size + _PAGE, np.uint8)
    return storage[-storage.ctypes.data % _PAGE :][:size]


def _load_image(elf: Elf) -> NDArray[np.uint8]:
    """A copy on pages of its own, whose pointers hold real addresses."""
    image = _page_aligned(len(elf.image) + _PAGE)
    image[: len(elf.image)] = np.frombuffer(elf.image, np.uint8)
    for place, offset in elf.pointers.items():
        image[place : place + 8].view("<u8")[0] = (image.ctypes.data + offset) % 2**64
    return image


def _read(target: Target, text: str, encoding: bytes) -> tuple[Syntax, str | None]:
    """A statement's syntax, and the part of it that the emulator lacks."""
    try:
        syntax = parse(text, int.from_bytes(encoding[:2], "little"))
    except UnsupportedError as error:
        return parse("<unsupported>"), str(error)
    opcode = for_target(syntax.opcode, target)
    return syntax if opcode is syntax.opcode else replace(syntax, opcode=opcode), None


def _registers_used(instructions: list[Instruction], file: str) -> int:
    distinct = {id(each.syntax): each.syntax for each in instructions}.values()
    operands = (operand for syntax in distinct for operand in syntax.operands)
    return max((o.index + o.count for o in operands if o.file == file), default=int(file == "v"))
