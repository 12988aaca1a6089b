"""HIP source to gfx950 code and a host library, with a cache."""

from hipsmith.toolchain.clang import Clang, ToolError
from hipsmith.toolchain.device import DeviceCode, assemble, compile_device
from hipsmith.toolchain.library import Progress, build_library

__all__ = [
    "Clang",
    "DeviceCode",
    "Progress",
    "ToolError",
    "assemble",
    "build_library",
    "compile_device",
]
