"""Links `device_print` and `device_assert` against printf.hip instead of ROCm's library."""

from pathlib import Path
from typing import Any

from triton._C.libtriton import amd, llvm

from hipsmith.host.build.headers import INCLUDE_DIR, header_flags, headers_key
from hipsmith.host.sandbox.patches import Patches
from hipsmith.target import Target
from hipsmith.toolchain import Clang
from hipsmith.toolchain.cache import cached, content_key

_SOURCE = Path(__file__).with_name("printf.hip")


def sources() -> list[bytes]:
    """What a kernel that prints is built from, besides its own code."""
    return [file.read_bytes() for file in (_SOURCE, INCLUDE_DIR / "hipsmith" / "printf.h")]


def install(patches: Patches, target: Target) -> None:
    def link_ours_first(link: Any, module: Any, libraries: list[str]) -> None:
        prints = amd.need_extern_lib(module, "printf")
        link(module, [str(_library(target)), *libraries] if prints else libraries)

    patches.wrap(llvm, "link_extern_libs", link_ours_first)


def _library(target: Target) -> Path:
    clang, source = Clang.find(), _SOURCE.read_text()
    flags = [
        *("-x", "hip", f"--offload-arch={target.architecture}", "-nogpuinc", "-nogpulib", "-O3"),
        *("-std=c++20", "--cuda-device-only", "-mcode-object-version=5", "-S", "-emit-llvm"),
        "-fgpu-rdc",  # keeps the functions that no kernel of this file calls
        *header_flags(source, []),
        *clang.system_flags,
    ]

    def build(folder: Path) -> None:
        clang.run([*flags, str(_SOURCE), "-o", "printf.ll"], folder)

    key = content_key(clang.version, headers_key(), source, *flags)
    return cached("device", key, build) / "printf.ll"
