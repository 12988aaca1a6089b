"""Folders of the server that lead somewhere else here, for file functions, commands and builds."""

import _io
import builtins
import contextlib
import functools
import io
import math
import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# The local path for one inside a folder, given how many levels below it will be read.
Reach = Callable[[Path, float], Path]

# Functions of `os`, with how many paths each takes, and how many levels below them it exposes.
_FUNCTIONS = (
    ("open stat lstat access mkdir rmdir remove unlink chmod utime listxattr", 1, 0),
    ("listdir scandir", 1, 1),
    ("chdir", 1, math.inf),
    ("rename replace link symlink", 2, math.inf),
)

_folders: dict[str, Reach] = {}
_include_folders: dict[str, Path] = {}
_state = threading.local()


def redirect(folder: str, reach: Reach, *, headers: Path | None = None) -> None:
    """Compilers only read, so they get `headers`: a path that lasts, and with it their cache."""
    _patch_python()
    _folders[folder] = reach
    if headers:
        _include_folders[folder] = headers


def is_redirected(folder: str) -> bool:
    return folder in _folders


def for_compiler(text: str) -> str:
    """A flag or a source text, with its paths redirected."""
    for folder, headers in _include_folders.items():
        text = _paths_in(folder).sub(functools.partial(_compiled_path, headers), text)
    return text


def _compiled_path(headers: Path, found: re.Match[str]) -> str:
    """The program may write to a path in one of its strings, so that must not lead to `headers`."""
    before = found.string[: found.start()].rpartition("\n")[2]
    is_string = '"' in before and not re.match(r"\s*#\s*include", before)
    return _local_word(found) if is_string else f"{headers}{found[1]}"


@contextlib.contextmanager
def suspended(is_suspended: bool = True) -> Iterator[None]:
    before, _state.is_suspended = getattr(_state, "is_suspended", False), is_suspended
    try:
        yield
    finally:
        _state.is_suspended = before


def _local(path: Any, depth: float) -> Any:
    if getattr(_state, "is_suspended", False) or not isinstance(path, str | os.PathLike):
        return path
    name = os.path.normpath(os.fsdecode(path))
    for folder, reach in _folders.items():
        if name == folder or name.startswith(f"{folder}/"):
            with suspended():
                return str(reach(Path(name).relative_to(folder), depth))
    return path


def _local_command(command: Any) -> Any:
    if isinstance(command, list | tuple):
        return [_local_command(word) for word in command]
    if isinstance(command, str | Path):
        for folder in list(_folders):
            command = _paths_in(folder).sub(_local_word, str(command))
    return command


def _local_word(found: re.Match[str]) -> str:
    """A shell may complete the last name, as in `gemm/*.json` or `gemm/$name`."""
    is_whole = not found.string[found.end() :].startswith(("*", "?", "[", "{", "$"))
    start, _, last = (found[0], "", "") if is_whole else found[0].rpartition("/")
    return str(_local(start, math.inf)) + ("/" if last or found[0].endswith("/") else "") + last


@functools.cache
def _paths_in(folder: str) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(folder)}((?:/[\w.+=@/-]*)?)(?![\w.-])")


@functools.cache
def _patch_python() -> None:
    for names, count, depth in _FUNCTIONS:
        for name in names.split():
            setattr(os, name, _redirected(getattr(os, name), count, depth))
    opener = _redirected(io.open, 1, 0)
    for module in (builtins, io, _io):
        vars(module)["open"] = opener

    system = os.system
    start: Callable[..., None] = subprocess.Popen.__init__

    def start_locally(process: Any, args: Any, *more: Any, cwd: Any = None, **named: Any) -> None:
        start(process, _local_command(args), *more, cwd=_local(cwd, math.inf), **named)

    vars(os)["system"] = lambda command: system(_local_command(command))
    subprocess.Popen.__init__ = start_locally  # type: ignore[method-assign,assignment]


def _redirected(function: Callable[..., Any], count: int, depth: float) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        paths = (_local(each, depth) for each in arguments[:count])
        return function(*paths, *arguments[count:], **named)

    for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if function in able:  # shutil asks these
            able.add(call)
    return call
