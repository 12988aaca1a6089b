"""Whose a file is, and whose code a call comes from: the submission's, a library's or Python's."""

import functools
import os
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType

from hipsmith.toolchain.cache import cache_root

PACKAGE = f"{Path(__file__).parents[2]}/"  # how the names of hipsmith's own files begin

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_SANDBOX = f"{Path(__file__).parent}/"
# Not all of /usr: a container's workspace is often in /usr/src.
_SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "include", "lib", "lib64", "local", "share")),
    *("/proc", "/sys", "/dev", "/etc"),
)


def is_installed(path: Path | str, workspace: Path | None = None) -> bool:
    """Whether a file belongs to the system, to Python, to a package or to hipsmith.

    A folder that holds the whole workspace, as /usr/local may, says nothing about its files.
    """
    return os.fspath(path).startswith(_installed_folders(workspace, tempfile.tempdir, *sys.path))


@functools.cache
def _installed_folders(workspace: Path | None, temporary: str | None, *_: str) -> tuple[str, ...]:
    """Kept for each search path, since thousands of modules are asked about."""
    ours = (_STANDARD_LIBRARY, Path(PACKAGE), cache_root(), temporary or cache_root())
    folders = (f"{each}/" for each in (*_site_folders(), *ours, *_SYSTEM))
    return tuple(each for each in folders if not f"{workspace}/".startswith(each))


def frames() -> Iterator[FrameType]:
    """From the innermost on, without those of the sandbox, which only pass calls on."""
    # It holds no frame that holds it: a cycle would keep every caller's tensors until a collection.
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if not frame.f_code.co_filename.startswith(_SANDBOX):
            yield frame
        frame = frame.f_back


def caller(is_passed_over: Callable[[str], bool]) -> str | None:
    """The file of the innermost frame that counts."""
    files = (frame.f_code.co_filename for frame in frames())
    return next((each for each in files if not is_passed_over(each)), None)


def is_submissions_call(is_passed_over: Callable[[str], bool]) -> bool:
    """Whether that frame is neither hipsmith's nor a library's."""
    file = caller(is_passed_over) or PACKAGE
    return not (file.startswith(PACKAGE) or is_library(file))


def current_line(file: str) -> int | None:
    """The line of that file which is being executed."""
    return next((each.f_lineno for each in frames() if each.f_code.co_filename == file), None)


def is_library(file: str) -> bool:
    """Python's or an installed package's, but not hipsmith's."""
    is_package = _is_in_site_folder(file) and not file.startswith(PACKAGE)
    return is_package or file.startswith("<frozen") or is_standard(file)


def is_standard(file: str) -> bool:
    """Python's, but for its import machinery."""
    is_frozen = file.startswith("<frozen") and "importlib" not in file
    return is_frozen or (file.startswith(_STANDARD_LIBRARY) and not _is_in_site_folder(file))


def _is_in_site_folder(file: str) -> bool:
    return any(file.startswith(f"{each}/") for each in _site_folders())


def _site_folders() -> list[str]:
    return [
        each for each in map(str, sys.path) if each.endswith(("/site-packages", "/dist-packages"))
    ]
