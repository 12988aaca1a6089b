"""What the compiler makes of a HIP source's device half."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceCode:
    """Compiled gfx950 code, in the three forms that the emulator and its observers read."""

    listing: str  # the assembler's canonical text, with encodings, line tables and metadata
    code_object: bytes  # the linked ELF file
    lowered_ir: str = ""  # LLVM IR after LDS layout, which tells one shared array from the next
