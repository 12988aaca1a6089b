"""The front end and the host's compiler: the clang inside the `ziglang` wheel, or the user's."""

import functools
import importlib.util
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import CannotJudgeError, UsageError

TIME_LIMIT = 600  # seconds for one run of a tool

# What `zig c++` defines in place of libc++'s configuration header.
_LIBRARY_DEFINES = (
    "__GLIBC_MINOR__=28",
    "_LIBCPP_ABI_VERSION=1",
    "_LIBCPP_ABI_NAMESPACE=__1",
    "_LIBCPP_HAS_THREADS=1",
    "_LIBCPP_HAS_MONOTONIC_CLOCK",
    "_LIBCPP_HAS_TERMINAL",
    "_LIBCPP_HAS_MUSL_LIBC=0",
    "_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS",
    "_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS",
    "_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
    "_LIBCPP_HAS_FILESYSTEM=1",
    "_LIBCPP_HAS_RANDOM_DEVICE",
    "_LIBCPP_HAS_LOCALIZATION",
    "_LIBCPP_HAS_UNICODE",
    "_LIBCPP_HAS_WIDE_CHARACTERS",
    "_LIBCPP_HAS_NO_STD_MODULES",
    "_LIBCPP_PSTL_BACKEND_SERIAL",
    "_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
)
# Variables that would change a build behind its key's back.
_HIDDEN = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")

Arguments = Sequence[str | Path]


class ToolError(CannotJudgeError):
    """A tool ended with an error. `output` is all that it printed."""

    def __init__(self, output: str) -> None:
        super().__init__(f"the compiler failed:\n{output.strip()[-4000:]}")
        self.output = output


def run_tool(command: Arguments, folder: Path | None = None, stdin: bytes = b"") -> str:
    """Run a tool and return what it printed."""
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env={name: each for name, each in os.environ.items() if name not in _HIDDEN},
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT,
            check=False,
        )
    except OSError as error:
        raise CannotJudgeError(f"{command[0]} cannot be run: {error.strerror}") from error
    except subprocess.TimeoutExpired as error:
        raise CannotJudgeError(f"the compiler did not finish in {TIME_LIMIT} s") from error
    output = result.stdout.decode(errors="replace")
    if result.returncode < 0:
        output += f"\nit ended with status {result.returncode}, as after a crash"
    if result.returncode != 0:
        raise ToolError(output or f"it ended with status {result.returncode}")
    return output


def split_llvm_options(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags that are for clang itself, and the options that `-mllvm` hands on."""
    own: list[str] = []
    options = []
    words = iter(flags)
    for flag in words:
        if flag == "-mllvm":
            options.append(next(words, ""))
        elif flag in ("-Xarch_device", "-Xarch_host", "-Xclang"):
            own += [flag, next(words, "")]
        elif flag.startswith("-mllvm="):
            options.append(flag.partition("=")[2])
        else:
            own.append(flag)
    return own, options


@functools.cache
def zig_folder() -> Path:
    """Where the `ziglang` wheel keeps its binary and its C and C++ library headers."""
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise CannotJudgeError("the compiler is missing: pip install ziglang==0.16.0")
    return Path(spec.origin).parent


@dataclass(frozen=True)
class Clang:
    """One clang. Whichever it is, it compiles against the wheel's C and C++ library headers."""

    command: tuple[str, ...]
    version: str  # the first line of `--version`
    builtin_headers: Path

    @staticmethod
    @functools.cache
    def find(path: Path | None = None) -> "Clang":
        """The clang or zig binary at `path`, or by default the bundled one."""
        binary = Path(shutil.which(path) or path).absolute() if path else zig_folder() / "zig"
        is_zig = binary.resolve().name == "zig"
        command = (str(binary), "clang") if is_zig else (str(binary),)
        try:
            banner = re.search(r".*clang version.*", run_tool([*command, "--version"]))
        except CannotJudgeError as error:
            if path is None:
                raise
            raise UsageError(f"--clang: {error.message}") from error
        if banner is None:
            raise UsageError(f"--clang: {binary} is not clang; name ROCm's llvm/bin/clang++")
        if is_zig:
            headers = binary.resolve().parent / "lib" / "include"
            return Clang(command, banner[0], headers)
        resources = Path(run_tool([*command, "-print-resource-dir"]).strip())
        return Clang(command, banner[0], resources / "include")

    def run(self, arguments: Arguments, folder: Path | None = None, stdin: bytes = b"") -> str:
        return run_tool([*self.command, *arguments], folder, stdin)

    @property
    def system_flags(self) -> list[str]:
        """The host's target and the standard headers, whatever else is on this machine."""
        machine = platform.machine()
        family = "x86" if machine == "x86_64" else machine
        library = zig_folder() / "lib"
        c_headers = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
        folders = [
            library / "libcxx" / "include",
            library / "libcxxabi" / "include",
            self.builtin_headers,
            *(library / "libc" / "include" / name for name in c_headers),
        ]
        return [
            f"--target={machine}-linux-gnu",
            "-nostdinc",
            *(f"-isystem{folder}" for folder in folders),
            *(f"-D{define}" for define in _LIBRARY_DEFINES),
        ]


def link_shared(inputs: Arguments, output: Path) -> str:
    """Link a shared object. What stays undefined is looked up in the process that loads it."""
    linker: Arguments = [zig_folder() / "zig", "ld.lld", "-shared", "--eh-frame-hdr"]
    return run_tool([*linker, *inputs, "-o", output])
