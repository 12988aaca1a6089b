"""What `debug` is asked, and what it answers. Both pass between the session and its worker."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from hipsmith.errors import UsageError

Format = Literal["hex", "i32", "u32", "u8", "f64", "f32", "f16", "bf16", "fp8", "fp4", "e8m0"]
Number = int | float | str  # hex, NaN and infinities are text, so that JSON can hold them
Matrix = list[list[Number]]

_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class Probe:
    """A launch, workgroup or wave that is None stands for the first that runs the line."""

    file: str | None  # its path, or the end of that; None for the submission itself
    line: int
    launch: int | None = None  # counted from 0 within one call of the submission
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    pass_number: int = 0  # how often the wave has executed each instruction before
    match: str = ""  # only instructions whose text holds this
    limit: int = 8  # instructions
    format: Format | None = None  # None: as each instruction reads it
    lds: tuple[int, int] | None = None  # a range of bytes

    def __post_init__(self) -> None:
        if self.format not in (None, *get_args(Format)):
            raise UsageError(f"the format must be one of {', '.join(get_args(Format))}")
        counts = (
            self.launch,
            self.wave,
            self.pass_number,
            *(self.workgroup or ()),
            *(self.lds or ()),
        )
        if not all(0 <= each <= _LARGEST for each in counts if each is not None):
            raise UsageError(f"launches, workgroups, waves and passes count from 0 to {_LARGEST:,}")
        if self.limit < 1:
            raise UsageError("the limit must be at least one instruction")


def parse_place(text: str) -> tuple[str | None, int]:
    """`FILE:LINE`, or a line of the submission."""
    file, _, line = text.rpartition(":")
    if not (line.isascii() and line.isdigit() and len(line) < 10):
        raise UsageError(f"the place must be FILE:LINE, such as sums.h:31, not {text!r}")
    try:
        is_here = bool(file) and Path(file).is_file()
    except OSError:  # a name that is too long
        is_here = False
    return str(Path(file).resolve()) if is_here else file or None, int(line)


@dataclass
class Operand:
    name: str  # as the assembly spells it
    access: Literal["read", "written"]  # as it was before the instruction, or after
    format: Format
    lanes: Matrix  # the values in each lane, low bits first; a scalar has one lane


@dataclass
class Access:
    direction: Literal["read", "write", "atomic"]
    memory: str  # LDS, scratch, or the name of a tensor
    bytes: int  # for each lane
    offsets: list[int | None]  # by lane, from the start of that memory


@dataclass
class Matrices:
    """D = C + A × transpose(B). Each scale is the exponent of two for one block of a row."""

    a: Matrix
    b: Matrix
    c: Matrix
    d: Matrix
    a_scales: Matrix | None = None
    b_scales: Matrix | None = None


@dataclass
class Executed:
    text: str
    exec: str  # the mask of active lanes, in hex
    operands: list[Operand] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    matrices: Matrices | None = None


@dataclass
class Lds:
    """As the last instruction that is shown left it."""

    size: int
    start: int
    format: Format
    values: list[Number]
    bytes: int  # that those values fill


@dataclass
class Snapshot:
    file: str
    line: int
    kernel: str
    launch: int
    workgroup: tuple[int, int, int]
    wave: int
    pass_number: int
    passes: int  # that this wave makes
    instructions: list[Executed]
    omitted: int  # further instructions of this pass, beyond the limit
    lds: Lds | None = None
