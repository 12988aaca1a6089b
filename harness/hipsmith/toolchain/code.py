"""Device code: whatever a GPU would load, from any producer."""

import functools
from dataclasses import dataclass, field

from hipsmith.target import Target
from hipsmith.toolchain.elf import Elf, WrongArchitectureError, unbundle
from hipsmith.toolchain.statements import Statement, read_statements


@dataclass(frozen=True)
class DeviceCode:
    """A code object, and what its producer adds. Instructions come from the bytes alone."""

    listing: str = field(repr=False)  # the producer's assembly, if there is any
    code_object: bytes = field(repr=False)  # the linked ELF file
    target: Target
    # LLVM IR after LDS layout, which tells one shared array from the next.
    lowered_ir: str = field(default="", repr=False)
    compiled: bool = True  # then only inline assembly is hand-written; otherwise all of it is

    @functools.cached_property
    def elf(self) -> Elf:
        elf = Elf(self.code_object)
        if elf.architecture != self.target.architecture:
            raise WrongArchitectureError(
                f"the code object is for {elf.architecture}, not for {self.target.architecture}"
            )
        return elf

    @functools.cached_property
    def statements(self) -> list[Statement]:
        return read_statements(
            self.code_object, self.elf, self.listing, self.target, compiled=self.compiled
        )


def load_code_object(data: bytes, target: Target, *, assembly: str = "") -> DeviceCode:
    """Take a `.co` or `.hsaco` file's bytes, or raise `InvalidCodeObjectError`.

    `assembly` is the text of the compiler that made it. Without that, all of it is hand-written.
    """
    bare = unbundle(data, target.architecture)
    code = DeviceCode(assembly, bare, target, compiled=bool(assembly))
    _ = code.elf
    return code
