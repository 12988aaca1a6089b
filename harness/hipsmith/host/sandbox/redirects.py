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

from hipsmith.host.sandbox.patches import Patches

# The local path for one inside a folder, given how many levels below it will be read.
Resolver = Callable[[Path, float], Path]

# Functions of `os`, with how many paths each takes, and how many levels below them it exposes.
_FUNCTIONS = (
    ("open stat lstat access mkdir rmdir remove unlink chmod utime listxattr", 1, 0),
    ("listdir scandir", 1, 1),
    ("chdir", 1, math.inf),
    ("rename replace link symlink", 2, math.inf),
)


class Redirects:
    """The first one patches Python's file functions, which slows them a little."""

    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._folders: dict[str, Resolver] = {}
        self._include_folders: dict[str, Path] = {}
        self._thread = threading.local()

    def add(self, folder: str, to: Path | Resolver, *, headers: Path | None = None) -> None:
        """Compilers only read, so they get `headers`: a path that lasts, as their cache does."""
        if not self._folders:
            self._patch_python()
        self._folders[folder] = to if callable(to) else lambda relative, _: to / relative
        if headers:
            self._include_folders[folder] = headers

    def for_compiler(self, text: str) -> str:
        """A flag or a source text, with its paths redirected."""
        for folder, headers in self._include_folders.items():
            text = _paths_in(folder).sub(functools.partial(self._compiled_path, headers), text)
        return text

    @contextlib.contextmanager
    def suspended(self, is_suspended: bool = True) -> Iterator[None]:
        before = getattr(self._thread, "is_suspended", False)
        self._thread.is_suspended = is_suspended
        try:
            yield
        finally:
            self._thread.is_suspended = before

    def _compiled_path(self, headers: Path, found: re.Match[str]) -> str:
        """The program may write to a path in a string, so that one must not lead to `headers`."""
        before = found.string[: found.start()].rpartition("\n")[2]
        is_string = '"' in before and not re.match(r"\s*#\s*include", before)
        return self._local_word(found) if is_string else f"{headers}{found[1]}"

    def _local(self, path: Any, depth: float) -> Any:
        if getattr(self._thread, "is_suspended", False) or not isinstance(path, str | os.PathLike):
            return path
        name = os.path.normpath(os.fsdecode(path))
        for folder, resolve in self._folders.items():
            if name == folder or name.startswith(f"{folder}/"):
                with self.suspended():
                    return str(resolve(Path(name).relative_to(folder), depth))
        return path

    def _local_command(self, command: Any) -> Any:
        if isinstance(command, list | tuple):
            return [self._local_command(word) for word in command]
        if isinstance(command, str | Path):
            for folder in list(self._folders):
                command = _paths_in(folder).sub(self._local_word, str(command))
        return command

    def _local_word(self, found: re.Match[str]) -> str:
        """A shell may complete the last name, as in `gemm/*.json` or `gemm/$name`."""
        is_whole = not found.string[found.end() :].startswith(("*", "?", "[", "{", "$"))
        start, _, last = (found[0], "", "") if is_whole else found[0].rpartition("/")
        slash = "/" if last or found[0].endswith("/") else ""
        return f"{self._local(start, math.inf)}{slash}{last}"

    def _patch_python(self) -> None:
        def call(count: int, depth: float, function: Any, /, *args: Any, **named: Any) -> Any:
            paths = (self._local(each, depth) for each in args[:count])
            return function(*paths, *args[count:], **named)

        def start(popen: Any, process: Any, args: Any, *more: Any, **named: Any) -> None:
            named["cwd"] = self._local(named.get("cwd"), math.inf)
            popen(process, self._local_command(args), *more, **named)

        patches = self._patches
        for names, count, depth in _FUNCTIONS:
            for name in names.split():
                original = getattr(os, name)
                patches.wrap(os, name, functools.partial(call, count, depth))
                for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                    if original in able:  # shutil asks these
                        able.add(getattr(os, name))
        for module in (builtins, io, _io):
            patches.wrap(module, "open", functools.partial(call, 1, 0))
        patches.wrap(os, "system", lambda system, command: system(self._local_command(command)))
        patches.wrap(subprocess.Popen, "__init__", start)


@functools.cache
def _paths_in(folder: str) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(folder)}((?:/[\w.+=@/-]*)?)(?![\w.-])")
