"""Our libamdhip64.so and libhiprtc.so, in place of ROCm's for ctypes and for native code."""

import ctypes
import ctypes.util
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from hipsmith.host.build.sources import RUNTIME, runtime_objects
from hipsmith.host.sandbox.patches import Patches
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import link_shared
from hipsmith.toolchain.host import cxx_abi
from hipsmith.toolchain.library import Progress

# The first holds the runtime and hipRTC. The others only lead to it.
NAMES = ("libamdhip64.so.7", "libamdhip64.so", "libhiprtc.so.7", "libhiprtc.so")

_VERSIONS = "hip_4.2 { global: *; };"  # code that was linked with ROCm's library asks for this
_OURS = re.compile(r"(?:.*/)?lib(?:amdhip64|hiprtc)\.so(?:\.7(?:\.[\d.]+)?)?")
_WORDS = ctypes.POINTER(ctypes.c_uint64)
_SERVER = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, _WORDS, _WORDS)


def build_libraries(progress: Progress | None = None) -> Path:
    """The folder that holds a library under each of the names."""
    runtime_objects(progress)
    objects = runtime_objects(sources=[*sorted(RUNTIME.glob("hip/*.cpp")), RUNTIME / "server.cpp"])

    def link(folder: Path) -> None:
        (folder / "versions").write_text(_VERSIONS)
        flags = ["-Bsymbolic", f"--version-script={folder / 'versions'}"]
        for name in NAMES:
            inputs = objects if name == NAMES[0] else [folder / NAMES[0]]
            link_shared([*flags, f"-soname={name}", *inputs], folder / name)

    return cached(
        "library", content_key(_VERSIONS, *NAMES, *(each.parent.name for each in objects)), link
    )


@functools.cache
def load_libraries() -> Path:
    """Once they are loaded, the dynamic linker finds them by name for any other library."""
    cxx_abi()  # which a library from hipcc counts on
    folder = build_libraries()
    for name in NAMES:
        ctypes.CDLL(str(folder / name), ctypes.RTLD_GLOBAL)
    return folder / NAMES[0]


def serve_with(server: Callable[..., int]) -> object:
    """Send all HIP calls to `server`, for as long as the returned object lives."""
    callback = _SERVER(server)
    pointer = ctypes.c_void_p.in_dll(ctypes.CDLL(str(load_libraries())), "hipsmith_server")
    pointer.value = ctypes.cast(callback, ctypes.c_void_p).value
    return callback


def is_ours(path: str) -> bool:
    return Path(path).parent == load_libraries().parent


def redirect_ctypes(patches: Patches, unsupported: Callable[[str], NoReturn]) -> None:
    """Any path that ctypes is given for them leads here. `unsupported` hears of missing names."""
    ours = str(load_libraries())
    handle = ctypes.CDLL(ours)._handle

    def open_library(dlopen: Any, name: Any, *more: Any) -> Any:
        return dlopen(ours if name and _OURS.fullmatch(os.fsdecode(name)) else name, *more)

    def find_library(find: Any, name: str) -> Any:
        return f"lib{name}.so.7" if name in ("amdhip64", "hiprtc") else find(name)

    def function(look_up: Any, library: ctypes.CDLL, name: str) -> Any:
        try:
            return look_up(library, name)
        except AttributeError:
            if library._handle == handle and str(name).startswith("hip"):
                unsupported(name)
            raise

    patches.wrap(ctypes, "_dlopen", open_library)
    patches.wrap(ctypes.util, "find_library", find_library)
    patches.wrap(ctypes.CDLL, "__getitem__", function)
