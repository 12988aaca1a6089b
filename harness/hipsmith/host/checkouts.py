"""Finding the real version of a library for which the workspace has a stand-in.

The folder `stand_ins/real_NAME/` says where to look, and how that library runs on the emulator.
"""

import importlib.util
import os
import runpy
import sys
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import UsageError

PREFIX = "real_"


@dataclass(frozen=True)
class Library:
    name: str
    adapter: Path  # the workspace's folder. The other fields are its constants
    variable: str  # of the environment, which names the user's checkout
    server_folder: str
    imported: tuple[str, ...]  # the checkout's folders that hold modules
    requires: tuple[str, ...]
    unchecked: str  # what the stand-in cannot tell
    how_to_get: str

    def checkout(self) -> Path | None:
        """The folder that holds the package: the one that the user named, or an installed one."""
        if named := os.environ.get(self.variable, "").strip():
            folder = Path(os.path.expanduser(named)).absolute()  # noqa: PTH111
            for candidate in (folder, folder.parent):  # the package's own folder will do
                if os.path.isfile(candidate / self.name / "__init__.py") and (
                    candidate is folder or folder.name == self.name
                ):
                    return candidate
            raise UsageError(
                f"{self.variable} is {named}, which has no {self.name}/__init__.py. "
                f"Unset it, or {self.how_to_get}"
            )
        outside = (
            each for each in sys.meta_path if not type(each).__module__.startswith("hipsmith")
        )
        for finder in outside:
            spec = finder.find_spec(self.name, None)
            if spec and spec.origin and not Path(spec.origin).is_relative_to(self.adapter.parent):
                return Path(spec.origin).parent.parent
        return None

    def missing_modules(self) -> list[str]:
        return [name for name in self.requires if not importlib.util.find_spec(name)]


def libraries(stand_ins: Path) -> list[Library]:
    return [_read(file) for file in sorted(stand_ins.glob(f"{PREFIX}*/__init__.py"))]


def _read(file: Path) -> Library:
    names = ("VARIABLE", "SERVER_FOLDER", "IMPORTED", "REQUIRES", "UNCHECKED", "HOW_TO_GET")
    try:
        constants = runpy.run_path(str(file))
        values = [constants[name] for name in names]
    except KeyError as error:
        raise UsageError(f"does not define {error.args[0]}", file=str(file)) from error
    except Exception as error:
        raise UsageError(f"{type(error).__name__}: {error}", file=str(file)) from error
    return Library(file.parent.name.removeprefix(PREFIX), file.parent, *values)
