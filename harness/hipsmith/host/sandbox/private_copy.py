"""A copy of the user's checkout that one submission may write to, made as it is looked at."""

import functools
import math
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

_LEFT_OUT = (".git", "__pycache__", ".so")  # endings of names; a library would be built for ROCm


class PrivateCopy:
    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.folder = Path(tempfile.mkdtemp()) / checkout.name
        self._copied: set[Path] = set()  # each only once, so that what is removed stays so

    def resolve(self, relative: Path, depth: float = 0) -> Path:
        """The copy of a path, with what lies up to `depth` levels below it."""
        if ".." not in relative.parts:
            for each in (*reversed(relative.parents), relative):
                self._copy(each)
            for each in self._below(relative, depth):
                self._copy(each)
        return self.folder / relative

    def copy_modules(self, folders: Iterable[str]) -> None:
        """Imports do not go through the functions that `resolve` is called from."""
        for folder in map(Path, folders):
            self.resolve(folder)
            for each in self._below(folder, math.inf):
                if each.suffix in ("", ".py"):
                    self._copy(each)

    def original(self, file: str) -> str:
        inside = Path(file).is_relative_to(self.folder)
        return str(self.checkout / Path(file).relative_to(self.folder)) if inside else file

    def _below(self, relative: Path, depth: float) -> Iterable[Path]:
        for name, is_folder in _entries(self.checkout / relative) if depth > 0 else ():
            yield relative / name
            if is_folder:
                yield from self._below(relative / name, depth - 1)

    def _copy(self, relative: Path) -> None:
        source, copy = self.checkout / relative, self.folder / relative
        if relative in self._copied or relative.name.endswith(_LEFT_OUT):
            return
        self._copied.add(relative)
        if os.path.isdir(source):
            copy.mkdir(exist_ok=True)
        elif os.path.isfile(source) and os.path.isdir(copy.parent):
            shutil.copyfile(source, copy)


@functools.cache
def _entries(folder: Path) -> list[tuple[str, bool]]:
    if not os.path.isdir(folder):
        return []
    with os.scandir(folder) as found:
        kept = (each for each in found if not each.name.endswith(_LEFT_OUT))
        return [(each.name, each.is_dir(follow_symlinks=False)) for each in kept]
