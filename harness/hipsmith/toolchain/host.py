"""A submission's host half: compiled for this machine, and linked to load into Python."""

import ctypes
import functools
import re
from collections.abc import Sequence
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.target import Target
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import Clang, link_shared, split_llvm_options, zig_folder
from hipsmith.toolchain.device import hip_flags
from hipsmith.toolchain.front_end import Source
from hipsmith.toolchain.library import compile_objects

_HOST_FLAGS = ("-O1", "-fPIC", "-fno-stack-protector")

# libc++ takes a minute to build whole, so a library gets just the files whose symbols it needs.
_LIBCXX_FILES = {
    "verbose_abort": ["verbose_abort"],
    "basic_string<|to_string|::sto[dfilu]": ["string"],
    "(runtime|logic)_error": ["stdexcept"],
    "next_prime": ["hash"],
    "hash_memory|bad_function_call": ["functional"],
    "shared_(weak_)?count|bad_weak_ptr": ["memory"],
    "bad_optional_access": ["optional"],
    "bad_variant_access": ["variant"],
    "__sort": ["algorithm"],
    "chrono": ["chrono"],
    "call_once": ["call_once"],
    "mutex": ["mutex", "mutex_destructor"],
    "system_error|_category": ["system_error", "error_category"],
    "::c(out|err)$": ["iostream"],
    "ios_base|basic_[io]+s|basic_stream|basic_string(buf|stream)": ["ios", "ios.instantiations"],
    "locale|ctype|num_put|codecvt": ["locale"],
    "uncaught_exception": ["exception"],
}
_LIBCXX_FLAGS = (
    *("-std=c++23", "-w", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"),
    *("-D_LIBCPP_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI", "-fPIC"),
)
_LINK_FLAGS = (
    "-Bsymbolic",
    "--gc-sections",
    "-zdefs",
    "--warn-unresolved-symbols",
    "--no-demangle",
)
_PROCESS = ctypes.CDLL(None)
_UNDEFINED = re.compile(r"undefined symbol: (\S+)")


class UndefinedSymbolError(CannotJudgeError):
    def __init__(self, symbol: str) -> None:
        self.symbol = demangle(symbol)
        super().__init__(f"nothing here defines {self.symbol}")


def host_flags(flags: Sequence[str], clang: Clang, target: Target | None) -> list[str]:
    """For the host's half of HIP that is built for `target`, or without one for plain C++."""
    # Without a unit id, every unit's embedded binary has the one name that the runtime defines.
    as_hip = [*hip_flags(target), "--cuda-host-only", "-fuse-cuid=none"] if target else []
    own, _ = split_llvm_options(flags)  # they may be options that only ROCm's LLVM has
    return [*(as_hip or ["-x", "c++"]), *own, *clang.system_flags, *_HOST_FLAGS]


def host_object(source: Source) -> Path:
    """Compile a source whose flags are `host_flags`."""

    def build(folder: Path) -> None:
        source.compile(folder, lambda each: source.clang.run([*each, "-c", "-o", "a.o"], folder))

    return cached("object", source.key, build) / "a.o"


def link_extension(objects: Sequence[Path]) -> Path:
    """Link cached objects. The C library, Python and the C++ ABI come from the running process."""

    def build(folder: Path) -> None:
        parts: set[str] = set()
        while True:
            inputs = [*objects, *_libcxx_objects(parts)]
            output = link_shared([*_LINK_FLAGS, *inputs], folder / "library.so")
            missing = [name for name in _UNDEFINED.findall(output) if not _is_in_process(name)]
            if not missing:
                return
            more = {part for name in missing for part in _libcxx_parts(name)} - parts
            if not more:
                raise UndefinedSymbolError(missing[0])
            parts |= more

    cxx_abi()
    key = content_key(repr(_LIBCXX_FILES), *(each.parent.name for each in objects))
    return cached("library", key, build) / "library.so"


@functools.cache
def cxx_abi() -> ctypes.CDLL:
    """The system's C++ runtime, which torch needs too. It supplies exceptions and `new`."""
    try:
        return ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise CannotJudgeError(f"libstdc++ cannot be loaded: {error}") from error


@functools.cache
def demangle(symbol: str) -> str:
    function = cxx_abi()["__cxa_demangle"]
    function.restype = ctypes.c_char_p
    # Older runtimes do not know the codes of the two 16-bit floats, but do know IEEE half's.
    known = re.sub("DF16[b_]", "Dh", symbol).encode()
    name = function(known, None, None, ctypes.byref(ctypes.c_int())) if symbol[:2] == "_Z" else None
    return name.decode() if name else symbol


def _is_in_process(symbol: str) -> bool:
    try:
        _PROCESS[symbol]
    except AttributeError:
        return False
    return True


def _libcxx_parts(symbol: str) -> list[str]:
    if not re.match(r"_Z(?:T[VIS]|Th.*?_|Tv.*_)?N?K?St", symbol):
        return []
    name = demangle(symbol).partition("(")[0]
    return next((files for names, files in _LIBCXX_FILES.items() if re.search(names, name)), [])


def _libcxx_objects(parts: set[str]) -> list[Path]:
    library = zig_folder() / "lib" / "libcxx"
    sources = [library / "src" / f"{part}.cpp" for part in sorted(parts)]
    return compile_objects(sources, [library / "src", library / "libc"], _LIBCXX_FLAGS)
