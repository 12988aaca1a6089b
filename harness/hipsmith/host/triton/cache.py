"""Triton's builds in hipsmith's cache, which is bounded and never holds half an entry."""

import contextlib
import functools
import inspect
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import triton
from triton.runtime.cache import CacheManager, FileCacheManager

from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.triton.sources import TRITON_FOLDER
from hipsmith.toolchain.cache import cache_root, cached, content_key, is_cached

_KIND = "triton"
_SETTINGS = ("TRITON_", "AMDGCN_", "LLVM_", "MLIR_", "DISABLE_LLVM")  # prefixes of variables


class NotCachedError(Exception):
    def __init__(self, key: str) -> None:
        self.key = key


class KernelCache:
    def __init__(self, submission: Callable[[], Path], linked: list[bytes]) -> None:
        """`linked` is what a kernel may be built from, besides its own code."""
        self._submission, self._linked = submission, linked
        self._functions: list[tuple[object, str, object]] = []
        self._is_lookup = False

    def install(self, patches: Patches) -> None:
        """Call it after all other changes to Triton: a later one is taken for the submission's."""
        for module in (triton.runtime.cache, triton.compiler.compiler, triton.runtime.autotuner):
            if hasattr(module, "triton_key"):
                patches.set(module, triton_key=_installation_key)
        patches.set(triton.knobs.cache, manager_class=self._open)
        self._functions = list(_functions_of_triton())

    @contextlib.contextmanager
    def lookup_only(self) -> Iterator[None]:
        """A kernel that would have to be compiled raises `NotCachedError` instead."""
        self._is_lookup = True
        try:
            yield
        finally:
            self._is_lookup = False

    def _open(self, key: str, override: bool = False, dump: bool = False) -> CacheManager:
        if override or dump:
            return FileCacheManager(key, override, dump)
        return _KernelFiles(key, content_key(key, *self._context()), self._is_lookup)

    def _context(self) -> Iterator[str | bytes]:
        """What Triton's own key leaves out."""
        yield from self._linked
        for name, value in sorted(os.environ.items()):
            if name.startswith(_SETTINGS) and not name.endswith("_DIR"):
                yield f"{name}={value}"
        # A file that patches the compiler shares no build with another.
        is_patched = any(vars(owner).get(name) is not it for owner, name, it in self._functions)
        if is_patched or getattr(triton.knobs.runtime, "add_stages_inspection_hook", None):
            yield self._submission().read_bytes()


class _KernelFiles(CacheManager):  # type: ignore[misc]
    """Triton puts them one by one, and then names them as a group."""

    def __init__(self, name: str, key: str, is_lookup: bool) -> None:
        self._name, self._key, self._is_lookup = name, key, is_lookup
        self._folder = cache_root() / _KIND / key
        self._files: dict[str, bytes] = {}

    def get_file(self, filename: str) -> None:
        return None

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        self._files[filename] = data if isinstance(data, bytes) else str(data).encode()
        return str(self._folder / filename)

    def get_group(self, filename: str) -> dict[str, str] | None:
        if is_cached(_KIND, self._key):
            if chosen := os.environ.get("TRITON_CACHE_DIR"):
                # The submission has named a folder, so it may look there for its code objects.
                with contextlib.suppress(OSError):
                    shutil.copytree(self._folder, Path(chosen, self._name))
            return {file.name: str(file) for file in self._folder.glob("[!.]*")}
        if self._is_lookup:
            raise NotCachedError(self._key)
        return None

    def put_group(self, filename: str, group: dict[str, str]) -> None:
        def write(folder: Path) -> None:
            for name, data in self._files.items():
                (folder / name).write_bytes(data)

        cached(_KIND, self._key, write)


@functools.cache
def _installation_key() -> str:
    """Triton's own key reads all of its library, which takes a second in every process."""
    patterns = ("_C/*.so", "compiler/*.py", "language/*.py", "backends/*/compiler.py")
    files = sorted(file for pattern in patterns for file in TRITON_FOLDER.glob(pattern))
    marks = (f"{file} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files)
    return content_key(triton.__version__, *marks)


def _functions_of_triton() -> Iterator[tuple[object, str, object]]:
    modules = [each for name, each in list(sys.modules.items()) if name.startswith("triton.")]
    classes = {
        value
        for module in modules
        for value in vars(module).values()
        if inspect.isclass(value) and value.__module__ == module.__name__
    }
    for owner in (*modules, *classes):
        yield from ((owner, name, each) for name, each in vars(owner).items() if callable(each))
