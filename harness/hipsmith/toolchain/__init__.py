"""HIP source or a code object to device code, and a host library, with a cache."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hipsmith.toolchain.clang import Clang, ToolError
    from hipsmith.toolchain.code import DeviceCode, load_code_object
    from hipsmith.toolchain.device import assemble, compile_device
    from hipsmith.toolchain.elf import InvalidCodeObjectError, WrongArchitectureError
    from hipsmith.toolchain.library import Progress, build_library

__all__ = [
    "Clang",
    "DeviceCode",
    "InvalidCodeObjectError",
    "Progress",
    "ToolError",
    "WrongArchitectureError",
    "assemble",
    "build_library",
    "compile_device",
    "load_code_object",
]


def __getattr__(name: str) -> Any:
    """Import on first use: a GPU's machine needs the cache, and may lack what the rest needs."""
    if name in __all__:
        for module in ("clang", "library", "elf", "code", "device"):
            if name in (names := vars(importlib.import_module(f"{__name__}.{module}"))):
                return names[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
