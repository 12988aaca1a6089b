"""Finding the real version of a library for which the workspace has a stand-in.

The folder `stand_ins/real_NAME/` says where to look, and how that library runs on the emulator.
"""

import contextlib
import importlib.util
import os
import runpy
import subprocess
import sys
from dataclasses import dataclass, fields
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.results.record import Finding

PREFIX = "real_"


@dataclass(frozen=True)
class Library:
    adapter: Path  # the workspace's folder, whose `__init__.py` has the other fields as constants
    variable: str  # of the environment, which names the user's checkout
    url: str
    server_folder: str
    server_commit: str
    imported: tuple[str, ...]  # the checkout's folders that hold modules
    built: tuple[str, ...]  # how the names start of modules that only an installation has
    requires: tuple[str, ...]
    unchecked: str  # what the stand-in cannot tell

    @property
    def name(self) -> str:
        return self.adapter.name.removeprefix(PREFIX)

    @property
    def how_to_get(self) -> str:
        clone = f"git clone {self.url}, check out {self.server_commit}"
        return f"{clone}, and set {self.variable} to that folder"

    @property
    def stand_in_warning(self) -> Finding:
        message = f"a stand-in did the work of {self.name}, so {self.unchecked}"
        advice = f"for the real {self.name}, {self.how_to_get}"
        return Finding("environment", "warning", message, advice=advice)

    def checkout(self) -> Path | None:
        """The folder that holds the package: the one that the user named, or an installed one."""
        named = os.environ.get(self.variable, "").strip()
        if not named:
            return self._installed()
        folder = Path(os.path.expanduser(named)).resolve()  # noqa: PTH111
        for package in (folder / self.name, folder):
            if package.name == self.name and os.path.isfile(package / "__init__.py"):
                return package.parent
        problem = f"{self.variable} is {named}, which has no {self.name}/__init__.py"
        raise UsageError(f"{problem}. Unset it, or {self.how_to_get}")

    def missing_modules(self) -> list[str]:
        return [name for name in self.requires if not importlib.util.find_spec(name)]

    def _installed(self) -> Path | None:
        """Every finder is asked, since an editable install brings its own."""
        for finder in sys.meta_path:
            spec = finder.find_spec(self.name, None)
            if spec and spec.origin and not Path(spec.origin).is_relative_to(self.adapter.parent):
                return Path(spec.origin).parent.parent
        return None


def libraries(stand_ins: Path) -> list[Library]:
    return [_read(file) for file in sorted(stand_ins.glob(f"{PREFIX}*/__init__.py"))]


def commit_of(checkout: Path) -> str | None:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", f"--git-dir={checkout / '.git'}", "rev-parse", "HEAD"]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).strip()
    return None


def _read(file: Path) -> Library:
    try:
        constants = runpy.run_path(str(file))
    except Exception as error:
        raise UsageError(f"{type(error).__name__}: {error}", file=str(file)) from error
    names = [each.name.upper() for each in fields(Library)[1:]]
    if missing := [name for name in names if name not in constants]:
        raise UsageError(f"does not define {', '.join(missing)}", file=str(file))
    return Library(file.parent, *(constants[name] for name in names))
