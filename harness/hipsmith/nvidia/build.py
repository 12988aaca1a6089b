"""The commands with which torch would build an extension, cut short of any host code."""

import os
import re
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import torch

from hipsmith.errors import SubmissionError
from hipsmith.host.build.flags import include_folders
from hipsmith.host.build.places import Origin, Place, SourceMap
from hipsmith.nvidia.diagnosis import explain, require_machine_sufficed
from hipsmith.nvidia.sass import disassemble
from hipsmith.nvidia.tools import WORK_FOLDER, Nvcc, Run, host_compiler, run_compiler
from hipsmith.nvidia.usage import read_usage, unloadable_images
from hipsmith.results.record import KernelUsage
from hipsmith.target import NVIDIA, Target
from hipsmith.toolchain.front_end import is_self_contained

_TORCH = Path(torch.__file__).parent / "include"
_OWN_HEADERS = Path(__file__).parent / "include"
_PYTHON = Path(sysconfig.get_path("include"))
_DEFINES = (
    *("-DTORCH_EXTENSION_NAME=module", "-DTORCH_API_INCLUDE_EXTENSION_H"),
    "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE",  # a CPU build of torch lacks that file
)
_FOR_NVCC = (
    *("-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__"),
    *("-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"),
    "--expt-relaxed-constexpr",
)
_REPORTING = ("-fatbin", "-v", "-keep", "-lineinfo", "-Xptxas=-v")
_NATIVE = re.compile(r"^(?:-arch|--gpu-architecture)=native$")
_ARCH_NAMES = {"Turing": "7.5+PTX", "Ampere": "8.0;8.6+PTX", "Ada": "8.9+PTX", "Hopper": "9.0+PTX"}
_ARCH_NAMES |= {"Blackwell": "10.0;10.3;12.0;12.1+PTX"}


def compile_cuda(
    name: str, text: str, flags: Sequence[str], origin: Origin, target: Target, *, sass: bool
) -> list[KernelUsage]:
    nvcc, source = Nvcc.find(), SourceMap(name, text, origin)
    own = [_NATIVE.sub(f"-arch={target.architecture}", flag) for flag in flags]
    if not any("arch" in flag for flag in own if not flag.startswith("-I")):
        own += _architecture_flags(target)
    command = [str(nvcc.path), "-ccbin", host_compiler(), *_FOR_NVCC, *_REPORTING]
    run = _run(command, own, text, source, nvcc)
    if images := unloadable_images(run.output, target):
        message = f"this build is for {', '.join(images)}, which the {target.name} cannot load"
        raise SubmissionError(message, file=source.fallback.file, line=source.fallback.line)

    def locate(frames: list[tuple[str, int]]) -> Place | None:
        """The cubin has absolute names, under the folder in which it was built."""
        own = [(file.rpartition(f"/{WORK_FOLDER}/")[2], line) for file, line in frames]
        own = [(file, line) for file, line in own if source.has(file, line)]
        place = source.place(*own[0]) if own else None
        return place and Place(str(origin.root / place.file), place.line)

    return read_usage(run.output, target, disassemble(run.cubins, locate) if sass else {})


def check_cpp(name: str, text: str, flags: Sequence[str], origin: Origin) -> None:
    nvcc = Nvcc.find()
    toolkit = ["-isystem", str(nvcc.toolkit / "include")]
    own = [flag for flag in flags if not flag.startswith("-m")]  # those are for the server's CPU
    command = [host_compiler(), "-fsyntax-only", *toolkit]
    _run(command, own, text, SourceMap(name, text, origin), nvcc)


def _run(compiler: list[str], flags: list[str], text: str, source: SourceMap, nvcc: Nvcc) -> Run:

    def can_keep(run: Run) -> bool:
        """A build with headers of its own is done anew each time, so no edit can be missed."""
        require_machine_sufficed(run)
        return is_self_contained(text, flags) and not include_folders(flags)

    command = [*compiler, *_complete(flags, nvcc)]
    key = f"{nvcc.version} {torch.__version__}"
    run = run_compiler(command, source.name, text, key=key, keep=can_keep)
    if not run.succeeded:
        raise explain(run, source)
    return run


def _complete(flags: Sequence[str], nvcc: Nvcc) -> list[str]:
    """The file's flags, with what torch adds to those of either compiler."""
    system = [_TORCH, _TORCH / "torch/csrc/api/include", _PYTHON]
    if not (nvcc.toolkit / "include" / "cusolverDn.h").exists():
        system.insert(0, _OWN_HEADERS)
    standards = [flag.lstrip("-") for flag in flags if re.match(r"--?std=", flag)]
    return [
        *(word for flag, folder in include_folders(flags) for word in (flag, str(folder))),
        *(word for folder in system for word in ("-isystem", str(folder))),
        *_DEFINES,
        *(flag for flag in flags if not re.match(r"--?std=", flag)),
        f"-{standards[-1]}" if standards else "-std=c++20",
    ]


def _architecture_flags(target: Target) -> list[str]:
    """By default, the GPU's architecture without the instructions that only it has."""
    listed = os.environ.get(NVIDIA.arch_variable, "").replace("native", "").replace(" ", ";")
    for name, versions in _ARCH_NAMES.items():
        listed = listed.replace(name, versions)
    flags = []
    for version in filter(None, (listed or "{}.{}+PTX".format(*target.capability)).split(";")):
        number = version.removesuffix("+PTX").replace(".", "")
        kinds = ("sm", "compute") if version.endswith("+PTX") else ("sm",)
        flags += [f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in kinds]
    return flags
