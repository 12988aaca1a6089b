"""Importing torch without the parts that serve only tracing, which take a third of the time."""

import importlib
import importlib.machinery
import importlib.util
import re
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_META_KERNELS = "torch._meta_registrations"
_DEFERRED = (_META_KERNELS, "torch.export")
_LEFT_OUT = ("_decomp", "_export", "_prims", "_refs")  # which those two would have imported
_KNOWN_VERSION = "2.13."  # any other may depend on them in other ways, and is imported whole
_TRACING = re.compile(rb"""["']meta["']|FakeTensor|_dynamo|torch\.(?:export|fx)\b|opcheck""")


class _Deferring:
    """Finds each module as a placeholder, which imports the real one when it is first used."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in _DEFERRED else None  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        def attribute(name: str) -> Any:
            if name.startswith("__") and name not in ("__path__", "__all__"):
                raise AttributeError(name)
            return getattr(_import_deferred(module.__name__), name)

        vars(module)["__getattr__"] = attribute


def import_without_tracing() -> None:
    if not _is_known_version():
        importlib.import_module("torch")
        return
    finder: Any = _Deferring()
    sys.meta_path.insert(0, finder)
    try:
        torch = importlib.import_module("torch")
    finally:
        sys.meta_path.remove(finder)

    # The one thing that plain code needs of what was left out.
    torch._C._set_generator_metaclass(importlib.import_module("torch._opaque_base").OpaqueBaseMeta)
    find = torch.__getattr__

    def attribute(name: str) -> Any:
        return importlib.import_module(f"torch.{name}") if name in _LEFT_OUT else find(name)

    vars(torch)["__getattr__"] = attribute


def complete_for(source: bytes) -> None:
    """Nothing asks for the meta device's kernels by name, so a file's text has to tell."""
    if _TRACING.search(source):
        _import_deferred(_META_KERNELS)


def _is_known_version() -> bool:
    spec = importlib.util.find_spec("torch")
    file = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return bool(file and file.is_file() and f"__version__ = '{_KNOWN_VERSION}" in file.read_text())


def _import_deferred(name: str) -> types.ModuleType:
    if name in sys.modules and isinstance(sys.modules[name].__loader__, _Deferring):
        del sys.modules[name]
    return importlib.import_module(name)
