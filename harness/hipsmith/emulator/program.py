"""One module of device code, with its kernels ready to launch."""

import itertools

from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.kernel import Descriptor, Kernel
from hipsmith.emulator.loaded_code import LoadedCode
from hipsmith.emulator.memory import Memory
from hipsmith.toolchain import DeviceCode, InvalidCodeObjectError
from hipsmith.toolchain.elf import DESCRIPTOR_BYTES

_PRELOAD_PROLOGUE_BYTES = 256  # firmware that preloads arguments starts this far past the entry


class Program(LoadedCode):
    def __init__(self, code: DeviceCode, memory: Memory) -> None:
        super().__init__(code, memory)
        self.kernels = self._read_kernels()

    def vector_registers(self, kernel: Kernel) -> int:
        return kernel.vector_registers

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
