"""Templates and the files that they include, joined into one C++ text."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.render.index import INDEX, used_headers
from hipsmith.render.switches import fold
from hipsmith.workspace import Workspace

MAX_BYTES = 2_000_000  # of one file, and of all together
MAX_INCLUDE_DEPTH = 50

_COMMENT_OR_STRING = re.compile(
    r'//[^\n]*|/\*.*?(?:\*/|\Z)|R"(\w*)\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*"|\'\\?.\'', re.DOTALL
)
DECLARATION = re.compile(r"^/\* hipsmith[ \t]*\n(.*?)\*/", re.MULTILINE | re.DOTALL)
_DIRECTIVE = re.compile(r'\s*#\s*(?:include\s*"(?P<file>[^"]+)"|(?P<word>pragma\s+once|\w+))')


def read_source(path: Path) -> str:
    text = read_text(path, limit=MAX_BYTES)
    if "\0" in text:
        raise UsageError("is not a text file; save it as UTF-8", file=str(path))
    return text


def line_directive(line: int, file: str) -> str:
    return f"#line {line} {json.dumps(file, ensure_ascii=False)}"


def name_source(workspace: Workspace, path: Path) -> str:
    """Name a file from the workspace's root, so that the text is the same in every checkout."""
    name = Path(os.path.relpath(path, workspace.root)).as_posix()
    if not name.isprintable():
        raise UsageError("has a name that is not printable text; rename it", file=name)
    return name


def find_source(workspace: Workspace, name: str, source: Path) -> Path | None:
    """The file that `source` calls `name`: beside it, in kernels/ or in the workspace."""
    folders = (source.parent, workspace.root / "kernels", workspace.root)
    candidates = (Path(os.path.normpath(folder / name.replace("\\", "/"))) for folder in folders)
    return next(filter(os.path.isfile, candidates), None)


class Amalgam:
    """Inlines quoted includes where they stand, and says with `#line` where each line came from.

    Given `switches`, it leaves out the tuner's declarations, and the code that those turn off.
    Given the names that are `used`, it takes from an index only the headers that declare them.
    """

    def __init__(
        self,
        workspace: Workspace,
        switches: Mapping[str, bool] | None = None,
        used: Set[str] | None = None,
    ) -> None:
        self.workspace, self._switches, self._used = workspace, switches, used
        self.lines: list[str] = []
        self.files: dict[str, str] = {}  # name to text, each after the files that it includes
        self._finished: set[Path] = set()  # files with `#pragma once` that are surely in
        self._open: list[Path] = []
        self._conditions = 0  # how many `#if`s enclose the current line
        self._size = 0

    @property
    def code(self) -> str:
        return _without_comments("\n".join(self.lines))

    def add(self, path: Path) -> None:
        identity = path.resolve()
        if identity in self._finished or identity in self._open:
            return
        name = name_source(self.workspace, path)
        text = read_source(path)
        self._size += len(text) + len(name)
        if self._size > MAX_BYTES or len(self._open) > MAX_INCLUDE_DEPTH:
            limits = f"{MAX_BYTES:,} bytes or {MAX_INCLUDE_DEPTH} levels"
            raise UsageError(f"takes the includes past their limit of {limits}", file=name)
        self._open.append(identity)
        if self._used is not None and INDEX.search(text):
            self._add_from_index(path, self._used)
        else:
            self._copy(path, name, text)
            self.files[name] = text
        self._open.pop()

    def _add_from_index(self, index: Path, used: Set[str]) -> None:
        library = Amalgam(self.workspace)
        library.add(index)
        headers = {name: _without_comments(text) for name, text in library.files.items()}
        for name in used_headers(headers, used):
            self.add(self.workspace.root / name)

    def _copy(self, path: Path, name: str, text: str) -> None:
        guard = f"INCLUDED_{zlib.crc32(name.encode()):08X}"
        needs_guard = self._conditions > 0 or f"#define {guard}" in self.lines
        guarded = False
        in_step = False  # whether the compiler's line count is still this file's
        for number, (line, code) in enumerate(self._rows(text), start=1):
            if line is None:
                in_step = False
                continue
            match = _DIRECTIVE.match(code)
            word = match["word"] or "" if match else ""
            if match and match["file"]:
                self._leave_comments(line, code, name, number)
                self.add(self._find(match["file"], path, number))
                in_step = False
            elif word.endswith("once"):
                self._leave_comments(line, code, name, number)
                # Under an `#if` only the compiler knows whether this copy counts.
                if not self._conditions:
                    self._finished.add(path.resolve())
                if guarded := needs_guard:
                    self.lines += [f"#ifndef {guard}", f"#define {guard}"]
                in_step = False
            elif in_step or line.strip():
                if not in_step:
                    self.lines += [""] * (number == 1) + [line_directive(number, name)]
                self.lines.append(line)
                self._conditions += word.startswith("if") - (word == "endif")
                in_step = word not in ("else", "elif", "endif")  # a skipped `#line` has no effect
        if guarded:
            self.lines.append("#endif")

    def _rows(self, text: str) -> Iterable[tuple[str | None, str]]:
        """Each line, or None if it is left out, and its code without comments."""
        lines = text.rstrip("\n").split("\n")
        code = _without_comments(text).split("\n")[: len(lines)]
        if self._switches is None:
            return zip(lines, code, strict=False)
        kept = fold(lines, code, self._switches)
        if match := DECLARATION.search(text):
            first, last = (text.count("\n", 0, at) for at in match.span())
            if not code[first].strip() and lines[last].strip() == "*/":
                kept[first : last + 1] = [None] * (last + 1 - first)
        return zip(kept, code, strict=False)

    def _leave_comments(self, line: str, code: str, name: str, number: int) -> None:
        """Refuse to drop a directive's line if a comment runs into or out of it."""
        if line.count("/*") != line.count("*/") and "//" not in line and line != code:
            raise UsageError("end this comment on the directive's line", file=name, line=number)

    def _find(self, include: str, source: Path, line: int) -> Path:
        if path := find_source(self.workspace, include, source):
            return path
        raise UsageError(
            f'cannot find "{include}" beside this file or in kernels/; '
            "write a header that the compiler provides in <angle brackets>",
            file=name_source(self.workspace, source),
            line=line,
        )


def _without_comments(text: str) -> str:
    """Blank out comments and raw strings, keeping every line where it is."""

    def blank(match: re.Match[str]) -> str:
        return match[0] if match[0][0] in "\"'" else "\n" * match[0].count("\n")

    return _COMMENT_OR_STRING.sub(blank, text)
