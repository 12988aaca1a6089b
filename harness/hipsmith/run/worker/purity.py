"""Whether a task computes its cases from their arguments alone, so that they may be stored.

The rule: its code only computes, with Python, torch and numpy. It asks nothing of the system,
looks for no module that is absent, and imports none of the workspace's late. What remains is its
text and the environment variables that it reads.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from hipsmith.host.sandbox.callers import PACKAGE, is_installed
from hipsmith.host.sandbox.patches import Patches

_SYSTEM = {"posix", "io", "_io", "_ctypes", "_socket", "_sqlite3", "mmap"}  # native modules
_HARMLESS = {"fspath", "putenv", "unsetenv", "getpid", "cpu_count", "sched_getaffinity", "urandom"}
_READING = {"read", "readall", "readinto"}  # methods, which name no module
# Native code may call these unseen and unheard, as `functools.partial` does, so naming one counts.
_UNAUDITED = {"access", "stat", "lstat", "statvfs", "readlink", "getcwd", "from_file"}
_READING_VARIABLE = type(os.environ).__getitem__.__code__
_LISTING_VARIABLES = type(os.environ).__iter__.__code__
_ARITHMETIC = {"torch", "numpy", *sys.stdlib_module_names}  # others may read files unseen
_PASSING_ON = f"{PACKAGE}host/sandbox/"
_IMPORTER = "<frozen importlib."


class Purity:
    def __init__(self, root: Path, patches: Patches) -> None:
        self.is_broken = False
        self.variables: set[str] = set()  # that were read
        self._root = root
        self._may_import = True
        patches.audit(("open", "os.listdir", "os.scandir"), self._hear)

    def modules(self) -> list[ModuleType]:
        """The task's, as Python has imported them. From now on, importing another is a breach."""
        self._may_import = False
        found = (each for each in list(sys.modules.values()) if isinstance(each, ModuleType))
        return [each for each in found if self._is_own(vars(each).get("__file__") or "<none>")]

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        threading.setprofile(self._see)
        sys.setprofile(self._see)
        try:
            yield
        finally:
            sys.setprofile(None)
            threading.setprofile(None)

    def _hear(self, *_: object) -> None:
        """No profiler sees what native code calls, as in `map(open, names)`."""
        self.is_broken |= sys.getprofile() == self._see and self._is_for_task(sys._getframe(1))

    def _see(self, frame: FrameType, event: str, value: Any) -> None:
        code = frame.f_code
        if event == "call" and not _UNAUDITED.isdisjoint(code.co_names):
            self.is_broken |= self._is_own(code.co_filename)
        if event == "c_call":
            name = value.__name__
            is_system = (value.__module__ in _SYSTEM or name in _READING) and name not in _HARMLESS
            if (is_system or "file" in name) and self._is_for_task(frame):  # as in torch.from_file
                self.is_broken = True
        elif event == "call" and code is _READING_VARIABLE and self._is_for_task(frame):
            self.variables.add(os.fsdecode(frame.f_locals["key"]))
        elif event == "call" and code is _LISTING_VARIABLES:
            self.is_broken |= self._is_for_task(frame)
        elif event == "call" and code.co_name == "<module>" and self._is_own(code.co_filename):
            self.is_broken |= not self._may_import
        elif event == "call" and code.co_name == "<module>" and code.co_filename != os.devnull:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            self.is_broken |= package not in _ARITHMETIC and self._is_imported_by_task(frame.f_back)
        elif event == "return" and code.co_name == "_find_spec" and value is None:
            self.is_broken |= self._is_imported_by_task(frame)

    def _is_imported_by_task(self, frame: FrameType | None) -> bool:
        files = (each for each in _files(frame) if "importlib" not in each and PACKAGE not in each)
        return self._is_own(next(files, ""))

    def _is_for_task(self, frame: FrameType) -> bool:
        """Not on behalf of an import, a traceback or hipsmith."""
        is_quoting = False
        for file in _files(frame):
            if self._is_own(file):
                return True
            is_linecache = file.endswith("/linecache.py")
            if file.startswith((_IMPORTER, PACKAGE)) or (is_quoting and not is_linecache):
                return False
            is_quoting = is_linecache
        return False

    def _is_own(self, file: str) -> bool:
        return file.startswith("/") and not is_installed(file, self._root)


def _files(frame: FrameType | None) -> Iterator[str]:
    while frame:
        if not frame.f_code.co_filename.startswith(_PASSING_ON):
            yield frame.f_code.co_filename
        frame = frame.f_back
