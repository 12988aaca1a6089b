"""A cubin's machine code, with the source line of each instruction."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.host.build.places import Place
from hipsmith.nvidia.tools import find_tool
from hipsmith.results.record import SassLine

Locate = Callable[[list[tuple[str, int]]], Place | None]  # takes an inline stack, innermost first
Listings = dict[tuple[str, str], tuple[SassLine, ...]]  # by symbol and architecture, such as 90

_TARGET = re.compile(r"(?:\.target\s+sm_|EF_CUDA_SM)(\d+)")
_SECTION = re.compile(r"^\s*\.section\s+\.text\.([^,\s]+).*", re.MULTILINE)
_LINE = re.compile(
    r'^\s*//## File "(?P<file>[^"]*)", line (?P<line>\d+)'
    r"|^\s*/\*(?P<address>[0-9a-f]+)\*/\s+(?P<instruction>.*?) ?;"
    r"|^(?P<label>\.L_x_\d+:)",
    re.MULTILINE,
)


def disassemble(cubins: Iterable[bytes], locate: Locate) -> Listings:
    listings = {}
    for text in map(_nvdisasm, cubins):
        architecture, (_, *parts) = _TARGET.findall(text)[0], _SECTION.split(text)
        for symbol, section in zip(parts[::2], parts[1::2], strict=True):
            listings[symbol, architecture] = _read(section, locate)
    return listings


def _read(section: str, locate: Locate) -> tuple[SassLine, ...]:
    lines: list[SassLine] = []
    frames: list[tuple[str, int]] = []
    place = None
    for found in _LINE.finditer(section):
        if found["file"]:
            frames.append((found["file"].removeprefix("./"), int(found["line"])))
        elif found["label"]:
            lines.append(SassLine(None, found["label"]))
        else:
            place, frames = locate(frames) if frames else place, []
            text = " ".join(found["instruction"].split())
            lines.append(SassLine(int(found["address"], 16), text, *place or ()))
    while lines and (lines[-1].text == "NOP" or lines[-1].address is None):  # padding
        lines.pop()
    return tuple(lines)


def _nvdisasm(cubin: bytes) -> str:
    tool, _ = find_tool("nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "code.cubin")).write_bytes(cubin)
        command = [str(tool), "--print-code", "--print-line-info-inline", str(file)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CannotJudgeError(f"nvdisasm cannot read this build: {done.stderr.strip()}")
    return done.stdout
