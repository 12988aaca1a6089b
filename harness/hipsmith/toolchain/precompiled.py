"""The headers that come before every source, parsed once and kept as a precompiled header."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import Clang, ToolError, split_llvm_options

_FILE = "headers.pch"

Result = TypeVar("Result")


def compile_quickly(
    run: Callable[[list[str]], Result], flags: Sequence[str], clang: Clang, headers_key: str
) -> Result:
    """Call `run` with one precompiled header in place of all that the flags `-include`."""
    if quicker := _with_precompiled(flags, clang, headers_key):
        with contextlib.suppress(ToolError):  # only a plain run's messages quote the headers
            return run(quicker)
    return run(list(flags))


def _with_precompiled(flags: Sequence[str], clang: Clang, headers_key: str) -> list[str] | None:
    named = {at + step for at, flag in enumerate(flags) if flag == "-include" for step in (0, 1)}
    if not named:
        return None
    parsing, _ = split_llvm_options(flags)

    def build(folder: Path) -> None:
        (folder / "empty").touch()
        with contextlib.suppress(ToolError):  # the source's own compile will say what is wrong
            clang.run([*parsing, "-S", "-Xclang", "-emit-pch", "empty", "-o", _FILE], folder)

    header = cached("precompiled", content_key(clang.version, headers_key, *parsing), build) / _FILE
    if not header.exists():
        return None
    # The key stands for the headers' contents, so their dates need not match.
    using = ["-Xclang", "-include-pch", "-Xclang", str(header), "-Xclang", "-fno-validate-pch"]
    return [*(flag for at, flag in enumerate(flags) if at not in named), *using]
