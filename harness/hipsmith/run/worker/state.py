"""A digest of what some modules' code has kept, to tell whether a call has changed anything."""

import array
import contextvars
import ctypes
import functools
import gc
import os
import random
import re
import sys
import tempfile
import types
from collections.abc import Collection, Iterator, Set
from pathlib import Path

import numpy as np
import torch
import xxhash

from hipsmith.host.device.pages import DEVICE_ADDRESSES
from hipsmith.host.sandbox.callers import is_installed, is_library, is_submissions_call
from hipsmith.host.sandbox.patches import Patches, Scope

LARGEST = 64 * 2**20  # of a larger tensor, only the address and the version count
MOST_OBJECTS = 200_000

_PLAIN = (int, float, complex, str, bytes, type(None))
_IMPORTER_S = ("__builtins__", "__loader__", "__spec__", "__warningregistry__")
_CONTAINERS = sys.stdlib_module_names - {"_io", "logging"}  # the modules whose objects are opened
_FILE_EVENTS = ("open", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "os.truncate")
_BUILDERS = re.compile(r"importlib|linecache|/triton/")  # whose files are not the submission's
_RTLD_DI_TLS_DATA = 10
_MEMO = type(functools.cache(print))


def digest_of(
    modules: Collection[types.ModuleType], words: Set[str] = frozenset(), *, with_memos: bool = True
) -> bytes:
    """Of all that their globals reach, short of the insides of libraries' functions and classes.

    Of another module, only the attributes that are among `words` count.
    """
    names = {each.__name__ for each in modules}
    digest = xxhash.xxh3_128()
    seen: dict[int, object] = {}  # which also keeps each id taken
    waiting = [v for each in modules for k, v in vars(each).items() if k not in _IMPORTER_S]
    while waiting:
        if len(seen) > MOST_OBJECTS:
            return os.urandom(8)  # any of the others may have changed
        value = waiting.pop()
        if isinstance(value, _PLAIN):
            digest.update(f"{hash(value)},".encode())
        elif id(value) not in seen and (with_memos or type(value) is not _MEMO):
            seen[id(value)] = value
            digest.update(_contents(value))
            waiting += _parts(value, names, words)
    return digest.digest()


class FileUse:
    """Counts what the submission does with files, where it could keep anything."""

    def __init__(self, patches: Patches) -> None:
        self.count = 0
        patches.audit(_FILE_EVENTS, self._hear, Scope.SUBMISSION)

    def _hear(self, *_: object) -> None:
        def is_passed_over(file: str) -> bool:
            return file == __file__ or (is_library(file) and not _BUILDERS.search(file))

        self.count += is_submissions_call(is_passed_over)


def submission_digest() -> bytes:
    """It may keep things on another module too, such as torch, but only by names in its text."""
    module = sys.modules["submission"]
    words = set(re.findall(r"\w+", Path(str(module.__file__)).read_text("latin-1"))) - set(
        _IMPORTER_S
    )
    return digest_of([module], words) + _native_digest()


def _native_digest() -> bytes:
    """Of the static variables in the libraries that were built for the submission.

    If one points into the heap, as a `std::vector` does, anything may have changed behind it.
    """
    heaps: list[tuple[int, int]] = []
    bases: dict[str, int] = {}
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        span, access, _, _, _, *name = line.split(maxsplit=5)
        start, end = (int(each, 16) for each in span.split("-"))
        if access == "rw-p" and name in ([], ["[heap]"]) and start not in DEVICE_ADDRESSES:
            heaps.append((start, end))
        elif line.endswith(".so") and _was_built(name[0]):
            bases.setdefault(name[0], start)
    statics = [(base + at, size) for it, base in bases.items() for at, size in _writable(it)]
    statics += filter(all, map(_thread_locals, bases))
    memory = b"".join(ctypes.string_at(start, size) for start, size in statics)
    words = np.frombuffer(memory, np.uint64)
    words = words[words != 0]
    for start, size in statics:
        words = words[(words < start) | (words > start + size)]
    if any(((start <= words) & (words < end)).any() for start, end in heaps):
        return os.urandom(8)
    return xxhash.xxh3_128_digest(memory)


def _thread_locals(library: str) -> tuple[int, int]:
    """The address and size of this thread's copy of them. Either is 0 if there is none."""
    size, start = sum(size for _, size in _writable(library, "PT_TLS")), ctypes.c_size_t()
    if size:
        handle = ctypes.c_void_p(ctypes.CDLL(library, os.RTLD_NOLOAD)._handle)
        ctypes.CDLL(None).dlinfo(handle, _RTLD_DI_TLS_DATA, ctypes.byref(start))
    return start.value & ~7, size


@functools.cache
def _writable(library: str, kind: str = "PT_LOAD") -> list[tuple[int, int]]:
    """The offsets and sizes of its writable segments, in whole words."""
    from elftools.elf.constants import P_FLAGS  # which a run on a GPU does without
    from elftools.elf.elffile import ELFFile

    with Path(library).open("rb") as file:
        segments = list(ELFFile(file).iter_segments(kind))
    return [
        (each["p_vaddr"] & ~7, (each["p_vaddr"] % 8 + each["p_memsz"] + 7) & ~7)
        for each in segments
        if each["p_flags"] & P_FLAGS.PF_W or kind == "PT_TLS"
    ]


def _was_built(library: str) -> bool:
    return library.startswith(tempfile.gettempdir()) or not is_installed(library)


def _contents(value: object) -> bytes:
    if type(value) in (torch.Tensor, torch.nn.Parameter):
        assert isinstance(value, torch.Tensor)
        if not value.is_cpu or value.layout != torch.strided:
            return b"tensor"
        storage = value.untyped_storage()
        if storage.nbytes() > LARGEST:
            return f"{value.data_ptr()} {value._version}".encode()
        memory = (ctypes.c_char * storage.nbytes()).from_address(storage.data_ptr())
        return xxhash.xxh3_64_digest(memory) + f"{value.shape}{value.storage_offset()}".encode()
    if isinstance(value, np.ndarray | np.generic):
        return xxhash.xxh3_64_digest(value.tobytes())
    if isinstance(value, bytearray | array.array | ctypes.Array | ctypes._SimpleCData):
        return xxhash.xxh3_64_digest(value)
    if isinstance(value, Iterator | random.Random):  # its position is not to be had
        return os.urandom(8)
    return type(value).__name__.encode()


def _parts(value: object, modules: Collection[str], words: Set[str]) -> list[object]:
    if isinstance(value, types.FunctionType):
        is_own = value.__module__ in modules
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)] * is_own
    if isinstance(value, type):
        return list(vars(value).values()) if value.__module__ in modules else []
    if isinstance(value, types.ModuleType):
        return [each for name, each in vars(value).items() if name in words]
    if isinstance(value, types.CodeType | types.FrameType):
        return []
    if isinstance(value, contextvars.ContextVar):
        return [value.get(None), *gc.get_referents(value)]
    if isinstance(value, dict):
        return [*value.keys(), *value.values()]
    if type(value).__module__ in modules or isinstance(value, torch.nn.Module):
        return [getattr(value, "__dict__", None), *gc.get_referents(value)]
    return gc.get_referents(value) if type(value).__module__ in _CONTAINERS else []
