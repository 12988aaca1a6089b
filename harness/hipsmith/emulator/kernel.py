"""What a kernel needs at entry, from its descriptor and the compiler's metadata."""

import functools
import math
import struct
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.loaded_code import LoadedCode
from hipsmith.target import Target

_DYNAMIC_STACK_BYTES = 16 * 1024  # for each lane, where the compiler cannot bound the stack


class Argument(NamedTuple):
    offset: int
    size: int
    kind: str  # "by_value", "global_buffer", "hidden_block_count_x", ...


class Descriptor(NamedTuple):
    """The 64 bytes that the command processor reads."""

    lds_bytes: int
    scratch_bytes: int
    argument_bytes: int
    entry_offset: int
    rsrc3: int
    rsrc1: int
    rsrc2: int
    properties: int
    preload: int

    @classmethod
    def unpack(cls, data: bytes) -> "Descriptor":
        return cls(*struct.unpack("<III4xq20xIIIHH4x", data))

    @property
    def registers(self) -> int:
        """The vector registers that each wave is given, VGPRs and AGPRs together."""
        return 8 * ((self.rsrc1 & 0x3F) + 1)

    @property
    def first_agpr(self) -> int:
        return 4 * ((self.rsrc3 & 0x3F) + 1)

    @property
    def preloaded(self) -> slice:
        """The argument bytes that firmware copies into scalar registers."""
        first = 4 * (self.preload >> 7)
        return slice(first, first + 4 * (self.preload & 0x7F))


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str  # mangled
    program: LoadedCode = field(repr=False)
    descriptor: Descriptor
    metadata: dict[str, Any] = field(repr=False)
    entry: int  # index of its first instruction
    instructions: list[Instruction] = field(repr=False)  # with every function it may call

    @property
    def target(self) -> Target:
        return self.program.code.target

    @property
    def all_arguments(self) -> list[Argument]:
        listed = self.metadata.get(".args", [])
        return [Argument(each[".offset"], each[".size"], each[".value_kind"]) for each in listed]

    @property
    def arguments(self) -> list[Argument]:
        """Those that the source declares."""
        return [each for each in self.all_arguments if not each.kind.startswith("hidden_")]

    @property
    def argument_bytes(self) -> int:
        """Hand-written descriptors often leave the size at 0, as the runtime reads the metadata."""
        ends = (each.offset + each.size for each in self.all_arguments)
        return max(
            self.descriptor.argument_bytes, self.metadata.get(".kernarg_segment_size", 0), *ends
        )

    @property
    def lds_bytes(self) -> int:
        return self.descriptor.lds_bytes

    @property
    def scratch_bytes(self) -> int:
        """For each lane."""
        unbounded = self.metadata.get(".uses_dynamic_stack", False)
        return self.descriptor.scratch_bytes + (_DYNAMIC_STACK_BYTES if unbounded else 0)

    @functools.cached_property
    def vector_registers(self) -> int:
        """How many the emulator gives each of its waves."""
        return self.program.registers_for(self.instructions)

    @functools.cached_property
    def past_its_registers(self) -> Instruction | None:
        """A hand-written instruction for which hardware would read v0, or drop the result."""
        given = self.descriptor
        limits = {"v": given.registers, "a": given.registers - given.first_agpr}
        past = [
            each
            for each in self.instructions
            if each.handwritten
            and any(
                o.index + o.count > limits[o.file] for o in each.syntax.operands if o.file in limits
            )
        ]
        reachable = self._reachable() if past else set()  # the others may be data
        return next((each for each in past if each.index in reachable), None)

    def _reachable(self) -> set[int]:
        """By branches from its entry. Calls are not followed."""
        reached, waiting = set(), [self.entry]
        while waiting:
            if (index := waiting.pop()) not in reached:
                reached.add(index)
                waiting += self.program.instructions[index].successors
        return reached

    @property
    def vgprs(self) -> int:
        """AGPRs included."""
        return int(self.metadata.get(".vgpr_count", 0))

    @property
    def sgprs(self) -> int:
        return int(self.metadata.get(".sgpr_count", 0))

    @property
    def max_threads(self) -> int:
        return int(self.metadata.get(".max_flat_workgroup_size", self.target.max_threads))

    def occupancy_limits(self, waves: int, dynamic_lds: int = 0) -> dict[str, int]:
        """How many workgroups of `waves` waves fit on a compute unit, by each resource alone."""
        gpu = self.target
        limits = {
            "waves": gpu.simds * gpu.waves_per_simd // waves,
            "registers": gpu.simds * (gpu.registers // self.descriptor.registers) // waves,
        }
        if lds := self.lds_bytes + dynamic_lds:
            limits["LDS"] = gpu.lds_bytes // gpu.lds_granule // math.ceil(lds / gpu.lds_granule)
        return limits
