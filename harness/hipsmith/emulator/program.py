"""One module of device code, decoded once and ready to launch."""

import bisect
import functools
import itertools
from dataclasses import replace
from typing import Any

from hipsmith.emulator import abi
from hipsmith.emulator.code_object import CodeObject
from hipsmith.emulator.encode import POLLS, encode, read_scales_as_bytes
from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.kernel import Descriptor, Kernel
from hipsmith.emulator.listing import read_metadata, read_statements
from hipsmith.emulator.memory import Memory
from hipsmith.emulator.polls import mark_polls
from hipsmith.emulator.syntax import Syntax, UnsupportedError, parse
from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain import DeviceCode

_DESCRIPTOR_BYTES = 64
_PRELOAD_PROLOGUE_BYTES = 256  # firmware that preloads arguments starts this far past the entry


class Program:
    """Its constant tables and `__device__` variables become an allocation of `memory`."""

    def __init__(self, code: DeviceCode, memory: Memory) -> None:
        self.code = code
        self.memory = memory
        self._object = CodeObject(code.code_object)
        self.instructions = self._decode()
        self._addresses = [each.statement.address for each in self.instructions]
        self._link_branches()
        mark_polls(self.instructions)
        self._first_accumulator = _registers_used(self.instructions, "v")
        self._registers: dict[Kernel, int] = {}
        self.records = self._encode()
        self.kernels = self._read_kernels()
        self.allocation = memory.add(self._object.base, self._object.image.size, "device variables")
        self.allocation.owner = self._object

    def symbol(self, name: str) -> tuple[int, int]:
        """The address and size of a `__constant__` or `__device__` variable."""
        offset, size = self._object.objects[name]
        return self._object.base + offset, size

    def vector_registers(self, kernel: Kernel) -> int:
        """How many the emulator gives each of the kernel's waves."""
        if kernel not in self._registers:
            plain, accumulators = (_registers_used(kernel.instructions, file) for file in "va")
            total = self._first_accumulator + accumulators if accumulators else plain
            self._registers[kernel] = total
        return self._registers[kernel]

    def _decode(self) -> list[Instruction]:
        """Each function's instructions in address order, each function closed by a sentinel."""
        statements = read_statements(self.code.listing, self._object.functions)
        ordered = sorted(statements, key=lambda statement: statement.address)
        image, read = self._object.image.tobytes(), functools.cache(_read)
        program: list[Instruction] = []
        for _, function in itertools.groupby(ordered, lambda statement: statement.function):
            for each in function:
                linked = image[each.address : each.address + each.size]
                syntax, lack = read(each.text, each.encoding, linked)
                program.append(Instruction(len(program), each, syntax, unsupported=lack))
            sentinel = replace(program[-1].statement, size=0)
            program.append(Instruction(len(program), sentinel, parse("<end>")))
        return program

    def _index_at(self, address: int) -> int:
        """The first instruction at or after `address`, which may lie in alignment padding."""
        return min(bisect.bisect_left(self._addresses, address), len(self._addresses) - 1)

    def _link_branches(self) -> None:
        for branch in self.instructions:
            if "label" in branch.syntax.opcode.explicit:
                address = branch.statement.address
                words = int.from_bytes(self._object.read(address, 2), "little", signed=True)
                branch.target = self._index_at(address + 4 + 4 * words)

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
            record.address = self._object.base + each.statement.address
            record.flags |= POLLS * each.polls
            if each.name.startswith("v_mfma_scale") and not each.statement.inline_assembly:
                read_scales_as_bytes(record)
        return records

    def _read_kernels(self) -> dict[str, Kernel]:
        groups = itertools.groupby(self.instructions, lambda each: each.statement.function)
        bodies = {name: list(body) for name, body in groups}
        callees = [name for name in bodies if f"{name}.kd" not in self._object.objects]
        kernels = {}
        for metadata in read_metadata(self.code.listing):
            name = metadata[".name"]
            offset, size = self._object.objects.get(metadata[".symbol"], (0, 0))
            if name not in bodies or size != _DESCRIPTOR_BYTES:
                raise CannotJudgeError(f"the assembly lacks the code or descriptor of {name}")
            descriptor = Descriptor.unpack(self._object.read(offset, size))
            skipped = _PRELOAD_PROLOGUE_BYTES if descriptor.preload else 0
            entry = self._index_at(offset + descriptor.entry_offset + skipped)

            calls = any(each.name in ("s_swappc_b64", "s_setpc_b64") for each in bodies[name])
            functions = sorted({name, *callees * calls}, key=lambda each: bodies[each][0].index)
            reachable = [each for function in functions for each in bodies[function]]
            kernels[name] = Kernel(name, self, descriptor, metadata, entry, reachable)
        return kernels


def _read(text: str, encoding: tuple[int | None, ...], linked: bytes) -> tuple[Syntax, str | None]:
    """A statement's syntax, and the part of it that the emulator lacks."""
    pairs = itertools.zip_longest(encoding, linked)
    if any(byte not in (None, actual) for byte, actual in pairs):
        raise CannotJudgeError(f"the code object does not hold `{text}` where the assembly puts it")
    literal = int.from_bytes(linked[4:8], "little") if None in encoding[4:8] else None
    try:
        return parse(text, int.from_bytes(linked[:2], "little"), literal), None
    except UnsupportedError as error:
        return parse("<unsupported>"), str(error)


def _registers_used(instructions: list[Instruction], file: str) -> int:
    distinct = {id(each.syntax): each.syntax for each in instructions}.values()
    operands = (operand for syntax in distinct for operand in syntax.operands)
    return max((o.index + o.count for o in operands if o.file == file), default=int(file == "v"))
