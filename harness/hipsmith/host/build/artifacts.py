"""The files that one submission's builds have made, and the device code that each stands for.

A library holds no device code of its own here, and a code object holds no source text. Both are
looked up by their content when they are loaded, since a file may move or copy them first.
"""

import pickle
from dataclasses import dataclass
from pathlib import Path

from hipsmith.host.build.sources import Build
from hipsmith.toolchain.cache import content_key


@dataclass(frozen=True)
class Artifacts:
    folder: Path  # private to the worker and its hipcc, and removed with them

    def add(self, data: bytes, name: str, build: Build) -> Path:
        """Write a file with this content and name, and return its path."""
        folder = self.folder / content_key(data)
        folder.mkdir(exist_ok=True)
        (folder / ".build").write_bytes(pickle.dumps(build))
        if not (path := folder / name).exists():  # it may be loaded, and must then stay as it is
            path.write_bytes(data)
        return path

    def add_host_code(self, cached: Path, name: str, build: Build) -> Path:
        """The cache's key is appended, as builds with other kernels can have the same host code."""
        return self.add(cached.read_bytes() + cached.parent.name.encode(), name, build)

    def find(self, data: bytes) -> Build | None:
        record = self.folder / content_key(data) / ".build"
        return pickle.loads(record.read_bytes()) if record.exists() else None
