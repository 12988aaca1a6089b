"""A code object's instructions as text, each with its source lines and who wrote it."""

import contextlib
import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec

from hipsmith.errors import CannotJudgeError
from hipsmith.target import Target
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import ToolError
from hipsmith.toolchain.dwarf import Location, locate
from hipsmith.toolchain.elf import Elf
from hipsmith.toolchain.listing import Listed, has_inline_assembly, read_listing
from hipsmith.toolchain.rocm import DISTRIBUTION, RocmLlvm

_READERS = ("statements.py", "listing.py", "elf.py", "dwarf/*.py")
_NOP = bytes.fromhex("000080bf")  # `s_nop 0`, with which the assembler pads


class Statement(NamedTuple):
    """An instruction as text, or a word of data among the instructions."""

    text: str
    address: int  # in the code object
    size: int
    function: str
    location: Location  # with columns, so it is equal only for copies of one expression
    handwritten: bool  # no compiler has seen to its waits and wait states
    has_symbol: bool = False  # the text shows an expression for the literal that the bytes hold


class _Stored(NamedTuple):
    """Statements with their many equal locations written once."""

    locations: list[Location]
    rows: list[tuple[str, int, int, str, int, bool, bool]]


def read_statements(
    data: bytes, elf: Elf, assembly: str, target: Target, *, compiled: bool
) -> list[Statement]:
    """Every byte of every function, in address order. `compiled` says that a compiler wrote it."""
    llvm = RocmLlvm.find()
    if llvm is None and not assembly:
        raise CannotJudgeError(
            f"a code object without its source needs ROCm's disassembler: pip install "
            f"{DISTRIBUTION}, which has wheels for x86-64 Linux and Python 3.11 to 3.13"
        )

    def build(folder: Path) -> None:
        numbers: dict[Location, int] = {}
        rows = [
            (*each[:4], numbers.setdefault(each.location, len(numbers)), *each[5:])
            for each in _read(elf, assembly, target, llvm, folder, compiled=compiled)
        ]
        (folder / "statements").write_bytes(msgspec.msgpack.encode([list(numbers), rows]))

    key = content_key(_readers_key(), llvm.key if llvm else "", data, assembly, str(compiled))
    packed = (cached("statements", key, build) / "statements").read_bytes()
    locations, rows = msgspec.msgpack.decode(packed, type=_Stored)
    return [Statement(*row[:4], locations[row[4]], *row[5:]) for row in rows]


@functools.cache
def _readers_key() -> str:
    files = sorted(file for pattern in _READERS for file in Path(__file__).parent.glob(pattern))
    return content_key(*(file.read_bytes() for file in files))


def _read(
    elf: Elf, assembly: str, target: Target, llvm: RocmLlvm | None, folder: Path, *, compiled: bool
) -> Iterator[Statement]:
    is_mixed = compiled and has_inline_assembly(assembly)
    listed: dict[int, Listed] = {}
    if llvm is None:
        listed = read_listing(assembly, elf, target, folder)
        found = list(_from_listing(elf, listed))
    else:
        with ThreadPoolExecutor(1) as pool:
            disassembly = pool.submit(llvm.disassemble, elf, folder)
            # If the bundled assembler cannot read the text, all counts as hand-written.
            with contextlib.suppress(ToolError):
                listed = read_listing(assembly, elf, target, folder) if is_mixed else {}
        found = list(disassembly.result())
    locations = locate(elf.debug_sections, [address for address, _, _ in found])
    starts = {each.address: each.name for each in elf.functions}
    function, location = "", Location()
    for (address, size, text), own in zip(found, locations, strict=True):
        if address in starts:
            function, location = starts[address], ()
        # Line 0 marks code that the compiler merged or moved. It stays with what precedes it.
        location = own if own and own[0].line else location
        entry = listed.get(address)
        is_compilers = entry is not None and not entry.is_inline_assembly if is_mixed else compiled
        has_symbol = llvm is None and entry is not None and entry.has_symbol
        yield Statement(text, address, size, function, location, not is_compilers, has_symbol)


def _from_listing(elf: Elf, listed: dict[int, Listed]) -> Iterator[tuple[int, int, str]]:
    """Stands in for the disassembler, as far as the assembly accounts for the bytes."""
    for function in elf.functions:
        address = function.address
        while address < function.address + function.size:
            word = elf.image[address : address + 4]
            filler = "s_nop 0" if word == _NOP else f".long {int.from_bytes(word, 'little'):#010x}"
            text, size = listed[address][:2] if address in listed else (filler, 4)
            yield address, size, text
            address += size
