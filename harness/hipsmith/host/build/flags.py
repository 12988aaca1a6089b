"""What torch and hipcc would make of a build's flags, said so that our clang understands it."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.target import Target

# As the server's torch 2.10 passes them.
STANDARD = "-std=c++17"
COMMON = ("-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1", "-DTORCH_EXTENSION_NAME=module")
FOR_HIP = (
    *("-DWITH_HIP", "-DCUDA_HAS_FP16=1", "-DHIP_ENABLE_WARP_SYNC_BUILTINS=1"),
    *("-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1"),
)
ARCHITECTURES_VARIABLE = "PYTORCH_ROCM_ARCH"

_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
_FILE_FLAGS = ("-include", "-imacros")
WITH_VALUE = {*_FOLDER_FLAGS, *_FILE_FLAGS, "-D", "-U", "-x", "-mllvm", "-Xclang"}
WITH_VALUE |= {"-Xarch_device", "-Xarch_host"}

_SEARCH_VARIABLES = {"CPATH": "-I", "CPLUS_INCLUDE_PATH": "-isystem"}
_TARGET = re.compile(r"--?(?:offload-arch|amdgpu-target|cuda-gpu-arch|mcpu)=(.*)")
_FOLDER = re.compile(f"({'|'.join(_FOLDER_FLAGS)})(.+)")
# Flags about files, reports, debugging, linking and the host's CPU. None changes a kernel.
_IGNORED = re.compile(
    r"--?save-temps.*|-f(?:no-)?gpu-rdc|-R(?:no-)?pass.*|-g(?:[0-3]|gdb\d?|line-\S+|dwarf\S*)?|-v"
    r"|--verbose|-Werror.*|-Wl,.*|-[lL].+|-shared|-march=.*|-mtune=.*|-fopenmp.*|-f(?:no-)?lto.*"
    r"|--(?:rocm|hip)-\S*path=.*|-parallel-jobs=.*|--offload-compress|-x(?:hip)?|-MM?D"
    r"|-f(?:no-)?(?:exceptions|color-diagnostics|offload-uniform-block)|-fdiagnostics-color.*"
)
_NVIDIA = re.compile(r"-gencode|--generate-code|-arch=(?:sm|compute)_|--gpu-architecture")


def split(flags: Iterable[object] | None) -> list[str]:
    """Torch hands flags to a shell, so one string may hold several."""
    try:
        return shlex.split(" ".join(map(str, flags or ())))
    except ValueError as error:
        raise SubmissionError(f"the compiler's flags cannot be read: {error}") from error


def torch_hip_flags(cflags: Sequence[str], cuda_cflags: Sequence[str]) -> list[str]:
    """Torch puts its standard and its architectures between a build's two lists of flags.

    So a `-std` in the first list is lost, and an architecture in the second only adds to torch's.
    """
    listed = os.environ.get(ARCHITECTURES_VARIABLE) or "native"  # torch's own list has the GPU's
    own = [] if any(map(_TARGET.fullmatch, cflags)) else [f"--offload-arch={listed}"]
    return for_hipcc([*cflags, *FOR_HIP, STANDARD, *own, *cuda_cflags])


def for_hipcc(flags: Sequence[str]) -> list[str]:
    return [*flags, *split([os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", "")])]


def architectures(flags: Sequence[str], target: Target) -> list[str]:
    """Those that a build is for. Unless it names some, that is the GPU's."""
    named = ",".join(match[1] for flag in flags if (match := _TARGET.fullmatch(flag)))
    if "gfx" not in named and any(map(_NVIDIA.match, flags)):
        raise CannotJudgeError(
            f"this build is for an NVIDIA GPU, and the emulator runs {target.architecture}"
        )
    named = re.sub("native|gfx9-4-generic", target.architecture, named)
    return list(dict.fromkeys(re.findall(r"gfx\w+", named))) or [target.architecture]


def usable(flags: Sequence[str]) -> list[str]:
    """The flags for our clang, with the environment's folders. It runs in another folder."""
    kept: list[str] = []
    for flag, *value in _options([*flags, *_from_environment()]):
        if folder := _FOLDER.fullmatch("".join([flag, *value])):
            kept.append(f"{folder[1]}{Path(folder[2]).absolute()}")
        elif flag in _FILE_FLAGS and os.path.isfile(file := "".join(value)):
            kept += [flag, str(Path(file).absolute())]
        elif not (_TARGET.fullmatch(flag) or _IGNORED.fullmatch(flag)):
            kept += [flag, *value]
    return kept


def include_folders(flags: Sequence[str]) -> list[tuple[str, Path]]:
    """Each folder with the flag that names it."""
    named = (_FOLDER.fullmatch("".join(option)) for option in _options(flags))
    return [(each[1], Path(each[2]).absolute()) for each in named if each]


def for_preprocessor(flags: Sequence[str]) -> list[str]:
    """Only the macros, folders and included files."""
    starts = ("-D", "-U", *_FOLDER_FLAGS, *_FILE_FLAGS)
    return [word for option in _options(flags) if option[0].startswith(starts) for word in option]


def without_folders(flags: Sequence[str]) -> list[str]:
    return [word for option in _options(flags) if not _FOLDER.match(option[0]) for word in option]


def _options(flags: Iterable[str]) -> Iterator[list[str]]:
    """Each flag with its value, if it takes one. `@file` stands for the flags in that file."""
    words = iter(flags)
    for flag in words:
        if flag.startswith("@") and os.path.isfile(flag[1:]):
            yield from _options(split([Path(flag[1:]).read_text(errors="replace")]))
        else:
            yield [flag, next(words, "")] if flag in WITH_VALUE else [flag]


def _from_environment() -> Iterator[str]:
    for variable, flag in _SEARCH_VARIABLES.items():
        yield from (flag + each for each in os.environ.get(variable, "").split(":") if each)
