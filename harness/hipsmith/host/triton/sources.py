"""The file names in Triton's line tables, and the way back from them to the user's lines.

Triton's cache ignores which file a kernel is in, and so would name the first one that held it.
Here the name is part of the key. The submission always has the server's name, so that copies of
it share their builds.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import triton
from triton.compiler import code_generator

from hipsmith.host.places import Place

SUBMISSION = "submission.py"
TRITON_FOLDER = Path(triton.__file__).parent


class PythonSources:
    """Places in the Python functions that a kernel was compiled from."""

    def __init__(self, fallback: Place) -> None:
        self.fallback = fallback  # in the submission

    def place(self, file: str, line: int) -> Place:
        return Place(self.fallback.file if _is_submission(file) else file, line)

    def place_instruction(
        self, frames: Sequence[tuple[str, int]], text: str = "", *, innermost: bool = False
    ) -> Place | None:
        """The innermost line of the submission, or else of a library other than Triton's own."""
        known = [(file, line) for file, line in frames if line > 0 and file.endswith(".py")]
        own = [each for each in known if _is_submission(each[0])]
        others = [each for each in known if not Path(each[0]).is_relative_to(TRITON_FOLDER)]
        return self.place(*chosen[0]) if (chosen := own or others) else None


class FileNames:
    """Makes Triton call each source file what `rename` says."""

    def __init__(self, rename: Callable[[str], str]) -> None:
        self.starts: dict[str, tuple[str, int]] = {}  # of the functions compiled, by their text
        self._rename = rename
        self._locate = code_generator.get_jit_fn_file_line
        self._key = triton.JITFunction.cache_key.fget
        code_generator.get_jit_fn_file_line = self._start_of
        triton.JITFunction.cache_key = property(self._key_of)

    def _start_of(self, function: Any) -> tuple[str, int]:
        file, line = self._locate(function)
        start = self.starts[function.src] = self._rename(file), line
        return start

    def _key_of(self, function: Any) -> str:
        name = self._rename(function.fn.__code__.co_filename)
        return hashlib.sha256(repr((self._key(function), name)).encode()).hexdigest()


def _is_submission(file: str) -> bool:
    return Path(file) == Path(SUBMISSION)
