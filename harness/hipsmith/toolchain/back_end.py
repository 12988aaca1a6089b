"""Clang's unoptimised IR to a code object, by the optimiser and code generator of ROCm."""

import re
from collections.abc import Sequence
from pathlib import Path

from hipsmith.target import Target
from hipsmith.toolchain.cache import content_key
from hipsmith.toolchain.clang import ToolError, link_shared
from hipsmith.toolchain.rocm import RocmLlvm

UNCONVERTED = "clang does not convert this builtin's arguments, and would crash or emit wrong code"

_LEVELS = {"-O": "1", "-Og": "1", "-Ofast": "3"}
_OF_THE_TEXT = re.compile(rb'checksum: "\w+"')  # a hash of the source
_UNPLACED = re.compile(r"^(error|warning): (\S.*?:\d+:\d+): (?:in function \S+ .*?\): )?", re.M)
_BAD_OPTION = re.compile(r"^-mllvm: (.*?)(?:\.  Try: .*)?$(?:\n-mllvm: (Did you mean.*))?", re.M)
_ASM_STATEMENT = re.compile(r"^error: (.*) at line (\d+)$", re.MULTILINE)
_BAD_CAST = re.compile(r"invalid cast opcode for cast from '(.+)' to '(.+)'\n.*!dbg (!\d+)")
_IN_ASSEMBLY = re.compile(r"^(?:device\.s|<inline asm>):(\d+):\d+: (.*)", re.MULTILINE)
_LOCATION = re.compile(r"\s*\.loc\s[^;]*; (.+?:[1-9]\d*:\d+)")


def key_of(ir: bytes, settings: Sequence[str], target: Target) -> str:
    """An edit that leaves the device's IR as it was, as one to host code does, keeps the key."""
    stripped = _OF_THE_TEXT.sub(b"", ir)
    return content_key(RocmLlvm.find().key, stripped, target.architecture, *settings)


def generate(folder: Path, ir: bytes, settings: Sequence[str], target: Target) -> None:
    """Write `device.s`, `device.so` and `lowered.ll`.

    `settings` are those of `optimiser_settings`, and then the options that `-mllvm` gave.
    """
    (folder / "device.ll").write_bytes(ir)
    try:
        RocmLlvm.find().run(["compile", target.architecture, *settings], folder)
    except ToolError as error:
        placed = _as_clang_says_it(error.output, ir.decode(errors="replace"))
        raise ToolError(_in_source_terms(placed, folder / "device.s")) from None
    (folder / "device.ll").unlink()
    link_code_object(folder)


def link_code_object(folder: Path) -> None:
    link_shared(["--no-undefined", folder / "device.o"], folder / "device.so")
    (folder / "device.o").unlink()


def optimiser_settings(front_end: Sequence[str]) -> list[str]:
    """The level, and the optional passes that clang would run."""
    *_, flag = filter(re.compile(r"-O(?:\d+|[gsz]|fast)?").fullmatch, ("-O0", *front_end))
    level = _LEVELS.get(flag, flag[2:])
    level = str(min(int(level), 3)) if level.isdigit() else level
    said = [each for each in front_end if each in ("-funroll-loops", "-fno-unroll-loops")]
    unrolls = said[-1] == "-funroll-loops" if said else level not in "01"
    passes = {
        "LoopUnrolling": unrolls,
        "LoopInterleaving": unrolls,
        "LoopVectorization": "-vectorize-loops" in front_end,
        "SLPVectorization": "-vectorize-slp" in front_end,
    }
    return [level, ",".join(name for name, runs in passes.items() if runs)]


def _as_clang_says_it(output: str, ir: str) -> str:
    """Put each message's place first. LLVM names an `asm` statement only by a number in the IR."""

    def at_statement(message: re.Match[str]) -> str:
        number = re.search(rf"^(!\d+) = !\{{i64 {message[2]}\b", ir, re.MULTILINE)
        call = number and re.search(rf"!dbg (!\d+), !srcloc {number[1]}\b", ir)
        return f"{_place(call[1], ir) if call else ''}error: {message[1]}"

    if cast := _BAD_CAST.search(output):  # as for global_load_lds, in clang 20 and 21 alike
        is_array = cast[1].startswith("[")
        remedy = "pass &array[0], not the array" if is_array else f"cast its {cast[1]} to {cast[2]}"
        return f"{_place(cast[3], ir)}error: {UNCONVERTED}: {remedy}"
    if option := _BAD_OPTION.search(output):
        reason = option[1].replace("Unknown command line argument", "there is no option")
        return f"error: ROCm's compiler refuses an -mllvm flag: {reason}. {option[2] or ''}".strip()
    return _UNPLACED.sub(r"\2: \1: ", _ASM_STATEMENT.sub(at_statement, output))


def _place(location: str, ir: str) -> str:
    def field(node: str, name: str) -> str:
        found = re.search(rf'^{node} = .*?\b{name}: "?([^",)]*)', ir, re.MULTILINE)
        return found[1] if found else "0"

    file = field(field(field(location, "scope"), "file"), "filename")
    return f"{file}:{field(location, 'line')}:{field(location, 'column')}: "


def _in_source_terms(output: str, assembly: Path) -> str:
    """Only the assembler reads inline assembly, and its messages name lines of its own input."""
    lines = assembly.read_bytes().decode(errors="replace").split("\n") if assembly.exists() else []

    def at_source(message: re.Match[str]) -> str:
        before = lines[: int(message[1])]
        place = next(filter(None, map(_LOCATION.match, reversed(before))), None)
        return f"{place[1]}: {message[2]}, in `{before[-1].strip()}`" if place else message[0]

    return _IN_ASSEMBLY.sub(at_source, output)
