"""The file names in Triton's line tables, and the way back from them to the user's lines.

Triton's cache ignores which file a kernel is in, and so would name the first one that held it.
Here the name is part of the key. The submission always has the server's name, so that copies of
it share their builds.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import triton
from triton.compiler.code_generator import CodeGenerator

from hipsmith.host.build.places import Place
from hipsmith.host.sandbox.patches import Patches

SUBMISSION = "submission.py"
TRITON_FOLDER = Path(triton.__file__).parent

Starts = Mapping[str, tuple[str, int]]  # the file and first line of each function, by its text


class PythonSources:
    """Places in the Python functions that a kernel was compiled from."""

    def __init__(self, fallback: Place) -> None:
        self.fallback = fallback  # in the submission

    def place(self, file: str, line: int) -> Place:
        return Place(self.fallback.file if _is_submission(file) else file, line)

    def comment(self, file: str, line: int) -> str:
        return ""

    def without_headers(self, frames: Sequence[tuple[str, int]]) -> Sequence[tuple[str, int]]:
        return frames

    def place_instruction(
        self, frames: Sequence[tuple[str, int]], text: str = "", *, innermost: bool = False
    ) -> Place | None:
        """The innermost line of the submission, or else of a library other than Triton's own."""
        known = [(file, line) for file, line in frames if line > 0 and file.endswith(".py")]
        own = [each for each in known if _is_submission(each[0])]
        others = [each for each in known if not Path(each[0]).is_relative_to(TRITON_FOLDER)]
        return self.place(*chosen[0]) if (chosen := own or others) else None


def name_files(patches: Patches, rename: Callable[[str], str]) -> Starts:
    """Make Triton call each source file what `rename` says. The result grows as it compiles."""
    starts: dict[str, tuple[str, int]] = {}
    key_of = triton.JITFunction.cache_key.fget

    def begin_renamed(begin: Any, *arguments: Any, file_name: str, **named: Any) -> None:
        starts[named["jit_fn"].src] = rename(file_name), named["begin_line"]
        begin(*arguments, file_name=rename(file_name), **named)

    def key_with_name(function: Any) -> str:
        name = rename(function.fn.__code__.co_filename)
        return hashlib.sha256(repr((key_of(function), name)).encode()).hexdigest()

    patches.wrap(CodeGenerator, "__init__", begin_renamed)
    patches.set(triton.JITFunction, cache_key=property(key_with_name))
    return starts


def _is_submission(file: str) -> bool:
    return Path(file) == Path(SUBMISSION)
