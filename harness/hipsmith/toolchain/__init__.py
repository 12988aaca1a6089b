"""HIP source or a code object to device code, and a host library, with a cache."""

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
