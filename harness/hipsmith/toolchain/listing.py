"""Tells a compiler's instructions from inline assembly, by the marks in its assembly text."""

import re
from collections.abc import Iterator
from pathlib import Path

from hipsmith.target import Target
from hipsmith.toolchain.clang import Clang
from hipsmith.toolchain.elf import Elf

_DATA_BYTES = {".byte": 1, ".short": 2, ".long": 4, ".quad": 8}
_LABEL = re.compile(r'"?([^\s";]+)"?:')
_INLINE_ASSEMBLY = re.compile(r";;#ASMSTART\n(?!\s*;;#ASMEND)")
# Debug data is most of a compiler's text, and AMD's has directives that upstream LLVM lacks.
_DEBUG_DATA = re.compile(
    r"^\t\.(?:cfi_|loc\t|file\t).*\n"
    r"|^\t\.section\t\.debug_.*\n(?:(?!\t\.(?:section|text|amdgpu_metadata)\b).*\n)*",
    re.MULTILINE,
)


def has_inline_assembly(assembly: str) -> bool:
    return _INLINE_ASSEMBLY.search(assembly) is not None


def compilers_instructions(assembly: str, elf: Elf, target: Target, folder: Path) -> set[int]:
    """Where the code object really holds an instruction that the text has outside those marks."""
    source, canonical = folder / "given.s", folder / "canonical.s"
    source.write_bytes(_DEBUG_DATA.sub("", assembly).encode(errors="replace"))
    assembler = ["-cc1as", "-triple", "amdgcn-amd-amdhsa", "-target-cpu", target.architecture]
    as_text = ["-filetype", "asm", "-show-encoding"]
    try:
        Clang.find().run([*assembler, *as_text, source, "-o", canonical])
        return set(_addresses(canonical.read_bytes().decode(errors="replace"), elf))
    finally:
        source.unlink()
        canonical.unlink(missing_ok=True)


def _addresses(listing: str, elf: Elf) -> Iterator[int]:
    starts = {each.name: each.address for each in elf.functions}
    address, depth = None, 0
    for line in listing.split("\n"):
        first, rest = [*line.split(maxsplit=1), "", ""][:2]
        # The compiler's comment, or the user's own, may come before the encoding.
        before, _, encoding = line.rpartition("; encoding: [")
        if before.partition(";")[0].strip():
            given = encoding.partition("]")[0].split(",")
            if address is not None:
                linked = elf.image[address : address + len(given)]
                if depth == 0 and _agree(given, linked):
                    yield address
                address += len(given)
        elif (label := _LABEL.match(line)) and label[1] in starts:
            address = starts[label[1]]
        elif first in (";;#ASMSTART", ";;#ASMEND"):
            # They nest where an asm statement holds text that was copied from a compiler.
            depth = max(depth + (1 if first == ";;#ASMSTART" else -1), 0)
        elif address is not None:
            address += _padding(first, rest, address)


def _agree(given: list[str], linked: bytes) -> bool:
    """The listing shows a byte as `0x7e`, or otherwise if the linker has a part in it."""
    pairs = zip(given, linked, strict=False)
    same = all(len(byte) != 4 or byte == f"{actual:#04x}" for byte, actual in pairs)
    return same and len(given) == len(linked)


def _padding(directive: str, operands: str, address: int) -> int:
    """The bytes that a directive puts among the instructions."""
    numbers = [int(each) for each in re.findall(r"\b\d{1,9}\b", operands)]
    if directive.startswith(".p2align") and numbers:
        return -address % (1 << min(numbers[0], 32))
    if directive == ".fill" and len(numbers) > 1:
        return numbers[0] * numbers[1]
    return numbers[0] if directive == ".zero" and numbers else _DATA_BYTES.get(directive, 0)
