"""A code object's instructions as text, each with its source lines and who wrote it."""

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec

from hipsmith.target import Target
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import ToolError
from hipsmith.toolchain.dwarf import Location, locate
from hipsmith.toolchain.elf import Elf
from hipsmith.toolchain.listing import compilers_instructions, has_inline_assembly
from hipsmith.toolchain.rocm import RocmLlvm

_READERS = ("statements.py", "listing.py", "elf.py", "dwarf/*.py")


class Statement(NamedTuple):
    """An instruction as text, or a word of data among the instructions."""

    text: str
    address: int  # in the code object
    size: int
    function: str
    location: Location  # with columns, so it is equal only for copies of one expression
    handwritten: bool  # no compiler has seen to its waits and wait states


class _Stored(NamedTuple):
    """Statements with their many equal locations written once."""

    locations: list[Location]
    rows: list[tuple[str, int, int, str, int, bool]]


def read_statements(
    data: bytes, elf: Elf, assembly: str, target: Target, *, compiled: bool
) -> list[Statement]:
    """Every byte of every function, in address order. `compiled` says that a compiler wrote it."""
    llvm = RocmLlvm.find()

    def build(folder: Path) -> None:
        numbers: dict[Location, int] = {}
        rows = [
            (*each[:4], numbers.setdefault(each.location, len(numbers)), each.handwritten)
            for each in _read(elf, assembly, target, llvm, folder, compiled=compiled)
        ]
        (folder / "statements").write_bytes(msgspec.msgpack.encode([list(numbers), rows]))

    key = content_key(_readers_key(), llvm.key, data, assembly, str(compiled))
    packed = (cached("statements", key, build) / "statements").read_bytes()
    locations, rows = msgspec.msgpack.decode(packed, type=_Stored)
    return [Statement(*row[:4], locations[row[4]], row[5]) for row in rows]


@functools.cache
def _readers_key() -> str:
    files = sorted(file for pattern in _READERS for file in Path(__file__).parent.glob(pattern))
    return content_key(*(file.read_bytes() for file in files))


def _read(
    elf: Elf, assembly: str, target: Target, llvm: RocmLlvm, folder: Path, *, compiled: bool
) -> Iterator[Statement]:
    is_mixed = compiled and has_inline_assembly(assembly)
    compilers: set[int] = set()
    with ThreadPoolExecutor(1) as pool:
        disassembly = pool.submit(llvm.disassemble, elf, folder)
        if is_mixed:  # if the bundled assembler cannot read the text, all counts as hand-written
            with contextlib.suppress(ToolError):
                compilers = compilers_instructions(assembly, elf, target, folder)
    found = list(disassembly.result())
    locations = locate(elf.debug_sections, [address for address, _, _ in found])
    starts = {each.address: each.name for each in elf.functions}
    function, location = "", Location()
    for (address, size, text), own in zip(found, locations, strict=True):
        if address in starts:
            function, location = starts[address], ()
        # Line 0 marks code that the compiler merged or moved. It stays with what precedes it.
        location = own if own and own[0].line else location
        is_compilers = address in compilers if is_mixed else compiled
        yield Statement(text, address, size, function, location, not is_compilers)
