"""What torch and hipcc would make of a build's flags, said so that our clang understands it."""

import itertools
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.target import Target

# As the server's torch 2.10 passes them.
COMMON = ("-D__HIP_PLATFORM_AMD__=1", "-DUSE_ROCM=1", "-DTORCH_EXTENSION_NAME=module")
FOR_HIP = (
    *("-DWITH_HIP", "-DCUDA_HAS_FP16=1", "-DHIP_ENABLE_WARP_SYNC_BUILTINS=1"),
    *("-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1"),
)

_TARGET = re.compile(r"--?(?:offload-arch|amdgpu-target|cuda-gpu-arch|mcpu)=(.*)")
_FOLDER = re.compile(r"(-I|-isystem|-iquote)(.*)")
# Flags about files, reports, debugging, linking and the host's CPU. None changes a kernel.
_IGNORED = re.compile(
    r"--?save-temps.*|-f(?:no-)?gpu-rdc|-R(?:no-)?pass.*|-g(?:[0-3]|gdb\d?|line-\S+|dwarf\S*)?|-v"
    r"|--verbose|-Werror.*|-Wl,.*|-[lL].+|-shared|-march=.*|-mtune=.*|-fopenmp.*|-f(?:no-)?lto.*"
    r"|--(?:rocm|hip)-\S*path=.*|-parallel-jobs=.*|--offload-compress|-xhip|-f(?:no-)?exceptions"
    r"|-f(?:no-)?color-diagnostics|-fdiagnostics-color.*|-f(?:no-)?offload-uniform-block"
)
WITH_VALUE = {
    "-mllvm",
    "-Xclang",
    "-Xarch_device",
    "-Xarch_host",
    "-x",
    "-I",
    "-isystem",
    "-iquote",
    "-include",
    "-D",
    "-U",
}
_NVIDIA = re.compile(r"-gencode|--generate-code|-arch=(?:sm|compute)_|--gpu-architecture")
_REBUILDABLE = ("gfx942", "gfx941", "gfx940", "gfx90a")  # gfx950 has nearly all their instructions


def split(flags: Iterable[object] | None) -> list[str]:
    """Torch hands flags to a shell, so one string may hold several."""
    try:
        return shlex.split(" ".join(map(str, flags or ())))
    except ValueError as error:
        raise SubmissionError(f"the compiler's flags cannot be read: {error}") from error


def usable(flags: Sequence[str]) -> list[str]:
    kept: list[str] = []
    words = iter(flags)
    for flag in words:
        if flag in WITH_VALUE:
            value = next(words, "")
            kept += [] if flag == "-x" else [flag, value]
        elif not (_TARGET.fullmatch(flag) or _IGNORED.fullmatch(flag)):
            kept.append(flag)
    return kept


def include_folders(flags: Sequence[str]) -> list[tuple[str, Path]]:
    """Each folder with the flag that names it, made absolute as the compiler runs elsewhere."""
    pairs = itertools.pairwise([*flags, ""])
    named = ((m[1], m[2] or after) for flag, after in pairs if (m := _FOLDER.fullmatch(flag)))
    return [(flag, Path(folder).absolute()) for flag, folder in named if folder]


def directives(flags: Sequence[str]) -> str:
    """The preprocessor lines that the `-D` and `-include` flags stand for."""
    lines = []
    for flag, after in itertools.pairwise([*flags, ""]):
        if flag == "-include":
            lines.append(f'#include "{after}"')
        elif flag.startswith("-D"):
            lines.append("#define " + (flag[2:] or after).replace("=", " ", 1))
    return "\n".join(lines)


def foreign_target(flags: Sequence[str], target: Target) -> str | None:
    """The older architecture that a build is for, if it leaves the target's out."""
    named = ",".join(match[1] for flag in flags if (match := _TARGET.fullmatch(flag)))
    emulated = f"the emulator runs {target.architecture}"
    if not named and any(_NVIDIA.match(flag) for flag in flags):
        raise CannotJudgeError(f"this build is for an NVIDIA GPU, and {emulated}")
    wanted = re.findall(r"gfx\w+|native", named or os.environ.get("PYTORCH_ROCM_ARCH", ""))
    if not wanted or target.architecture in wanted or "native" in wanted:
        return None
    if older := [each for each in _REBUILDABLE if each in wanted]:
        return older[0]
    raise CannotJudgeError(f"this build is for {wanted[0]}, and {emulated}")
