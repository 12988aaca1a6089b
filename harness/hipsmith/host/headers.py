"""Our stand-ins for the HIP and torch headers."""

import functools
from collections.abc import Sequence
from pathlib import Path

from hipsmith.toolchain import Clang, DeviceCode, compile_device
from hipsmith.toolchain.cache import content_key

INCLUDE_DIR = Path(__file__).with_name("include")


@functools.cache
def headers_key() -> str:
    files = sorted(file for file in INCLUDE_DIR.rglob("*") if file.is_file())
    return content_key(*(file.read_bytes() for file in files))


def compile_kernels(
    source: str, flags: Sequence[str] = (), *, clang: Clang | None = None
) -> DeviceCode:
    """Compile HIP text for gfx950 as C++20, with `hip/hip_runtime.h` already included."""
    standard = ["-std=c++20", f"-isystem{INCLUDE_DIR}", "-include", "hip/hip_runtime.h"]
    return compile_device(source, [*standard, *flags], clang=clang, headers_key=headers_key())
