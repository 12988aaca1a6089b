"""From the compiler's file and line to the line that the user wrote."""

import bisect
import functools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.host.build.literals import Literals
from hipsmith.toolchain.cache import cache_root
from hipsmith.toolchain.clang import zig_folder
from hipsmith.toolchain.front_end import INSTALLED

_NOT_CODE = re.compile(r"//[^\n]*|/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])'", re.DOTALL)
_DIRECTIVE = re.compile(r'\s*#\s*line\s+(\d+)(?:\s+"(.*)")?')
_SIGNATURE_END = re.compile(r"\)[\s\w]*(?:->[^;{}]*)?$")
_INTRINSIC = re.compile(r"__builtin_|__hip_atomic_|\b_*asm|\bllvm_amdgcn_")
_HEADERS = (".h", ".hpp", ".cuh")
_TEMPLATES = (".hip", ".cu")
_WRAPPER_STATEMENTS = 3
_TEMPLATE_LIMIT = 2**24


class Place(NamedTuple):
    file: str
    line: int | None


class Places(Protocol):
    """Where the user wrote what a module's line tables name."""

    def place(self, file: str, line: int) -> Place: ...

    def without_headers(self, frames: Sequence[tuple[str, int]]) -> Sequence[tuple[str, int]]: ...

    def comment(self, file: str, line: int) -> str: ...

    def place_instruction(
        self, frames: Sequence[tuple[str, int]], text: str, *, innermost: bool = False
    ) -> Place | None: ...


@dataclass(frozen=True)
class Origin:
    """The submission, and the line on which it asked for a build."""

    path: Path
    literals: Literals
    root: Path  # of the workspace, from which `#line` names templates
    line: int | None


def bare_code(source: str) -> str:
    """C++ with comments and literals blanked out, and every line where it was."""
    return _NOT_CODE.sub(lambda match: " " + "\n" * match[0].count("\n"), source)


def is_library(file: str) -> bool:
    """Whether the compiler's name is that of one of our headers, a standard one or ROCm's."""
    folders = (Path(__file__).parents[1], zig_folder(), cache_root() / INSTALLED)
    return "/lib/clang/" in file or any(Path(file).is_relative_to(each) for each in folders)


class SourceMap:
    """Places in one text that went to the compiler under the name `name`."""

    def __init__(self, name: str, text: str, origin: Origin) -> None:
        self.name, self._text, self._origin = name, text, origin
        self._lines = re.split(r"\r\n|\r|\n", text)

    @property
    def fallback(self) -> Place:
        return Place(str(self._origin.path), self._origin.line)

    def has(self, file: str, line: int) -> bool:
        return (file, line) in self._indices

    def place(self, file: str, line: int) -> Place:
        index = self._indices.get((file, line))
        if index is None:
            is_users_header = Path(file).is_absolute() and line > 0 and not is_library(file)
            return Place(file, line) if is_users_header else self.fallback
        if file != self.name and self._is_current(file, line, self._lines[index]):
            return Place(file, line)
        written = self._origin.literals.locate(self._lines, index)
        return Place(str(self._origin.path), written or self._origin.line)

    def comment(self, file: str, line: int) -> str:
        """The words after `//` on that line."""
        index = self._indices.get((file, line))
        return "" if index is None else self._lines[index].partition("//")[2].strip()

    def without_headers(self, frames: Sequence[tuple[str, int]]) -> Sequence[tuple[str, int]]:
        """An inline stack without the headers that a kernel calls into. Its own file stays."""
        own = next((file for file, _ in reversed(frames) if not is_library(file)), None)
        return [
            (file, line)
            for file, line in frames
            if file == own or file in self._bodies or not file.endswith(_HEADERS)
        ]

    def place_instruction(
        self, frames: Sequence[tuple[str, int]], text: str, *, innermost: bool = False
    ) -> Place | None:
        """Choose from an inline stack. A fault in a wrapper is mostly its caller's doing."""
        own = [(file, line) for file, line in frames if line > 0 and not is_library(file)]
        if not own:
            return None
        file, line = next(
            (each for each in own if innermost or not self._is_wrapper(*each)), own[-1]
        )
        return self.place(file, line + self._lines_into_assembly(file, line, text))

    def _is_current(self, file: str, line: int, compiled: str) -> bool:
        """Whether a template still says what was compiled. A recipe never does: it is no C++."""
        try:
            written = read_text(self._origin.root / file, limit=_TEMPLATE_LIMIT).split("\n")
        except UsageError:
            return False
        is_recipe = file.lower().endswith((".yaml", ".yml"))
        return line <= len(written) and (is_recipe or written[line - 1].strip() == compiled.strip())

    def _lines_into_assembly(self, file: str, line: int, instruction: str) -> int:
        """Line tables give an `asm` statement's first line for every instruction in it."""
        index = self._indices.get((file, line))
        if index is None or not instruction or not re.search(r"\b_*asm", self._bare[index]):
            return 0
        mnemonic = re.sub(r"_(?:e32|e64|dpp|sdwa)$", "", instruction.split()[0])
        spelled = re.compile(rf"{re.escape(mnemonic)}(?:_e32|_e64|_dpp|_sdwa)?\b")
        holding = []
        for offset, code in enumerate(self._bare[index:]):
            if spelled.search(self._lines[index + offset]):
                holding.append(offset)
            if ";" in code:
                break
        return holding[0] if len(holding) == 1 else 0

    def _is_wrapper(self, file: str, line: int) -> bool:
        if "intrinsic" in Path(file).name:
            return True
        index = self._indices.get((file, line), -1)
        position = bisect.bisect_left(self._functions, index, key=lambda function: function[1])
        if position == len(self._functions) or self._functions[position][0] > index:
            return False
        body = self._functions[position][2]
        if _INTRINSIC.search(body):
            return body.count(";") <= _WRAPPER_STATEMENTS
        return body.count(";") <= 1 and file.endswith(_HEADERS)

    @functools.cached_property
    def _bodies(self) -> set[str]:
        """Headers that are part of a template: those with a kernel, or named like one beside it."""
        with_kernels = {f for (f, _), at in self._indices.items() if "__global__" in self._bare[at]}
        headers = {file for file, _ in self._indices if file.endswith(_HEADERS)}
        return with_kernels | {
            file
            for file in headers
            for suffix in _TEMPLATES
            if os.path.isfile((self._origin.root / file).with_suffix(suffix))
        }

    @functools.cached_property
    def _bare(self) -> list[str]:
        return bare_code("\n".join(self._lines)).split("\n")

    @functools.cached_property
    def _functions(self) -> list[tuple[int, int, str]]:
        """The first and last index and the body of each function that lies in no other."""
        code = "\n".join(self._bare)
        functions, depth, row, statement, opening = [], 0, 0, 0, (0, 0)
        for mark in re.finditer(r"[{};\n]", code):
            if mark[0] == "\n":
                row += 1
                continue
            if mark[0] == "{" and (depth or _SIGNATURE_END.search(code, statement, mark.start())):
                opening = opening if depth else (row, mark.end())
                depth += 1
            elif mark[0] == "}" and depth:
                depth -= 1
                if not depth:
                    functions.append((opening[0], row, code[opening[1] : mark.start()]))
            statement = mark.end()
        return functions

    @functools.cached_property
    def _indices(self) -> dict[tuple[str, int], int]:
        """Each line's index by the file and line that `#line` directives make of it."""
        indices, file, line = {}, self.name, 1
        for index, text in enumerate(self._lines):
            if directive := _DIRECTIVE.match(text):
                line = int(directive[1])
                file = re.sub(r"\\(.)", r"\1", directive[2]) if directive[2] else file
            else:
                indices[file, line] = index
                line += 1
        return indices
