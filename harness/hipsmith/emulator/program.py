"""One module of device code, decoded once and ready to launch."""

import functools
import itertools
import struct
from typing import Any

from hipsmith.emulator import abi
from hipsmith.emulator.encode import POLLS, encode, read_scales_as_bytes
from hipsmith.emulator.image import load_image
from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.kernel import Descriptor, Kernel
from hipsmith.emulator.memory import Memory
from hipsmith.emulator.polls import mark_polls
from hipsmith.emulator.syntax import Syntax, UnsupportedError, parse
from hipsmith.toolchain import DeviceCode, InvalidCodeObjectError
from hipsmith.toolchain.elf import DESCRIPTOR_BYTES

_PRELOAD_PROLOGUE_BYTES = 256  # firmware that preloads arguments starts this far past the entry


class Program:
    """Its constant tables and `__device__` variables become an allocation of `memory`."""

    def __init__(self, code: DeviceCode, memory: Memory) -> None:
        self.code = code
        self.memory = memory
        self._image = load_image(code.elf)
        self._base: int = self._image.ctypes.data
        self.instructions = self._decode()
        self._indices = {
            each.statement.address: each.index for each in self.instructions if each.statement.size
        }
        self._link_branches()
        mark_polls(self.instructions)
        self._first_accumulator = _registers_used(self.instructions, "v")
        self._registers: dict[Kernel, int] = {}
        self.records = self._encode()
        self.kernels = self._read_kernels()
        self.allocation = memory.add(self._base, self._image.size, "device variables")
        self.allocation.owner = self._image

    def symbol(self, name: str) -> tuple[int, int]:
        """The address and size of a `__constant__` or `__device__` variable."""
        offset, size = self.code.elf.objects[name]
        return self._base + offset, size

    def vector_registers(self, kernel: Kernel) -> int:
        """How many the emulator gives each of the kernel's waves."""
        if kernel not in self._registers:
            plain, accumulators = (_registers_used(kernel.instructions, file) for file in "va")
            total = self._first_accumulator + accumulators if accumulators else plain
            self._registers[kernel] = total
        return self._registers[kernel]

    def _decode(self) -> list[Instruction]:
        """Each function's instructions in address order, each function closed by a sentinel."""
        image, read = self.code.elf.image, functools.cache(_read)
        program: list[Instruction] = []
        for _, function in itertools.groupby(self.code.statements, lambda each: each.function):
            for each in function:
                encoding = image[each.address : each.address + each.size]
                syntax, lack = read(each.text, encoding, each.has_symbol)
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
        records = (abi.Instruction * len(self.instructions))()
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
            record.flags |= POLLS * each.polls
            is_compilers_scale = each.name.startswith("v_mfma_scale") and not each.handwritten
            if is_compilers_scale and self.code.scales_are_bytes:
                read_scales_as_bytes(record)
        return records

    def _read_kernels(self) -> dict[str, Kernel]:
        elf = self.code.elf
        groups = itertools.groupby(self.instructions, lambda each: each.statement.function)
        bodies = {name: list(body) for name, body in groups}
        entries = {elf.entry_of(metadata) for metadata in elf.kernels}
        callees = {each.name for each in elf.functions if each.address not in entries}
        kernels = {}
        for metadata in elf.kernels:
            name, (address, _) = metadata[".name"], elf.objects[metadata[".symbol"]]
            descriptor = Descriptor.unpack(elf.image[address : address + DESCRIPTOR_BYTES])
            start = elf.entry_of(metadata)
            skipped = _PRELOAD_PROLOGUE_BYTES if descriptor.preload else 0
            if (entry := self._indices.get(start + skipped)) is None:
                raise InvalidCodeObjectError(f"the code object has no code where {name} starts")
            prologue = range(self._indices.get(start, entry), entry)
            functions = self._reached_from(self.instructions[entry], bodies, callees)
            reached = (each for name in bodies if name in functions for each in bodies[name])
            instructions = [each for each in reached if each.index not in prologue]
            kernels[name] = Kernel(name, self, descriptor, metadata, entry, instructions)
        return kernels

    def _reached_from(
        self, entry: Instruction, bodies: dict[str, list[Instruction]], callees: set[str]
    ) -> set[str]:
        """The functions that it may branch into or call."""
        reached, waiting = set(), {entry.statement.function}
        while waiting:
            reached.add(function := waiting.pop())
            for each in bodies[function]:
                if each.target is not None:
                    waiting.add(self.instructions[each.target].statement.function)
                elif each.name in ("s_swappc_b64", "s_setpc_b64"):
                    waiting |= callees
            waiting -= reached
        return reached


def _read(text: str, encoding: bytes, has_symbol: bool) -> tuple[Syntax, str | None]:
    """A statement's syntax, and the part of it that the emulator lacks."""
    literal = int.from_bytes(encoding[4:8], "little") if has_symbol else None
    try:
        return parse(text, int.from_bytes(encoding[:2], "little"), literal), None
    except UnsupportedError as error:
        return parse("<unsupported>"), str(error)


def _registers_used(instructions: list[Instruction], file: str) -> int:
    distinct = {id(each.syntax): each.syntax for each in instructions}.values()
    operands = (operand for syntax in distinct for operand in syntax.operands)
    return max((o.index + o.count for o in operands if o.file == file), default=int(file == "v"))
