"""Reads the assembler's canonical text: each function's statements, and the kernels' metadata."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from hipsmith.errors import CannotJudgeError

_DATA_BYTES = {".byte": 1, ".short": 2, ".long": 4, ".quad": 8}
_FRAME = re.compile(r"(.*?):(\d{1,10})(?::\d+)?(?: \])*")
_LABEL = re.compile(r'"?([^\s";]+)"?:')
_METADATA = re.compile(r"^[ \t]*\.amdgpu_metadata$(.*?)^[ \t]*\.end_amdgpu_metadata", re.M | re.S)
_NUMBERS = (".vgpr_count", ".sgpr_count", ".max_flat_workgroup_size")


class _MetadataLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """LLVM tags a name that YAML would take for something else, such as `n`, with `!str`."""


_MetadataLoader.add_constructor("!str", lambda loader, node: node.value)


class Frame(NamedTuple):
    """One level of an instruction's inline stack."""

    file: str
    line: int


@dataclass(frozen=True)
class Statement:
    """An instruction as text, or raw data among the instructions."""

    text: str
    address: int  # in the code object
    size: int
    encoding: tuple[int | None, ...]  # None for a byte that the linker fills in
    function: str
    location: str  # the compiler's own words, with columns: equal for copies of one expression
    inline_assembly: bool


def read_statements(listing: str, functions: Mapping[str, int]) -> Iterator[Statement]:
    """Each function's statements, in the listing's order. `functions` gives their addresses."""
    function, address, location, inline = "", 0, "", False
    for line in listing.split("\n"):
        first, rest = [*line.split(maxsplit=1), "", ""][:2]
        if (label := _LABEL.match(line)) and label[1] in functions:
            function, address, location = label[1], functions[label[1]], ""
        elif first.startswith(".Lfunc_end") or (first == ".size" and function in rest):
            function = ""
        elif not function:
            continue
        elif first == ".loc":
            latest = line.rpartition("\t; ")[2]
            # Line 0 marks code that the compiler merged or moved. It stays with what precedes it.
            location = latest if read_frames(latest.partition(" @[ ")[0]) else location
        elif first in (";;#ASMSTART", ";;#ASMEND"):
            inline = first == ";;#ASMSTART"
        elif first.startswith(".p2align") and (power := re.match(r"\d\d?\b", rest)):
            address += -address % (1 << int(power[0]))
        elif code := _read_code(line, first):
            text, encoding = code
            yield Statement(text, address, len(encoding), encoding, function, location, inline)
            address += len(encoding)


def _read_code(line: str, first: str) -> tuple[str, tuple[int | None, ...]] | None:
    if first in _DATA_BYTES:
        return " ".join(line.partition(";")[0].split()), (None,) * _DATA_BYTES[first]
    # The compiler's comment, or the user's own, may come before the encoding.
    before, _, encoding = line.rpartition("; encoding: [")
    text = before.partition(";")[0].strip()
    return (text, _read_encoding(encoding.partition("]")[0])) if text else None


@functools.lru_cache(maxsize=1 << 14)
def _read_encoding(text: str) -> tuple[int | None, ...]:
    known = re.compile(r"0x[0-9a-f]{2}")
    return tuple(int(byte, 16) if known.fullmatch(byte) else None for byte in text.split(","))


@functools.lru_cache(maxsize=1 << 14)
def read_frames(location: str) -> tuple[Frame, ...]:
    """The inline stack in `a.h:5:3 @[ b.hip:9:1 ]`, innermost first, less levels with no line."""
    matches = (_FRAME.fullmatch(part) for part in location.split(" @[ "))
    return tuple(Frame(m[1], int(m[2])) for m in matches if m and m[1] and int(m[2]))


def read_metadata(listing: str) -> list[dict[str, Any]]:
    """What the compiler says of each kernel: its arguments, registers and limits."""
    if not (block := _METADATA.search(listing)):
        return []
    try:
        document = yaml.load(block[1], _MetadataLoader)
        return [_checked(kernel) for kernel in document["amdhsa.kernels"]]
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise CannotJudgeError(f"the compiler's kernel metadata cannot be read: {error}") from error


def _checked(kernel: dict[str, Any]) -> dict[str, Any]:
    """Everything that `Kernel` reads is there, and of the right type."""
    arguments = kernel.get(".args", [])
    names = [kernel[".name"], kernel[".symbol"], *(each[".value_kind"] for each in arguments)]
    numbers = [each[key] for each in arguments for key in (".offset", ".size")]
    numbers += [kernel.get(key, 0) for key in _NUMBERS]
    if any(type(each) is not str for each in names) or any(type(n) is not int for n in numbers):
        raise ValueError(f"a name or a number of {kernel['.name']} is malformed")
    return kernel
