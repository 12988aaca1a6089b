"""The commands with which torch would build an extension, cut short of any host code."""

import os
import re
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import torch

from hipsmith.errors import SubmissionError
from hipsmith.host.build.flags import include_folders
from hipsmith.host.build.places import Origin, SourceMap
from hipsmith.nvidia.diagnosis import explain, require_machine_sufficed
from hipsmith.nvidia.tools import Nvcc, Run, host_compiler, run_compiler
from hipsmith.nvidia.usage import read_usage, unloadable_images
from hipsmith.results.record import KernelUsage
from hipsmith.target import NVIDIA, Target

_TORCH = Path(torch.__file__).parent / "include"
_OWN_HEADERS = Path(__file__).parent / "include"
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
_TORCH_HEADER = re.compile(r'#\s*include\s*[<"](?:torch|ATen|c10)/')
_NATIVE = re.compile(r"^(?:-arch|--gpu-architecture)=native$")
_ARCH_NAMES = {"Turing": "7.5+PTX", "Ampere": "8.0;8.6+PTX", "Ada": "8.9+PTX", "Hopper": "9.0+PTX"}
_ARCH_NAMES |= {"Blackwell": "10.0;10.3;12.0;12.1+PTX"}


def compile_cuda(
    name: str, text: str, flags: Sequence[str], origin: Origin, target: Target
) -> list[KernelUsage]:
    nvcc, source = Nvcc.find(), SourceMap(name, text, origin)
    own = [_NATIVE.sub(f"-arch={target.architecture}", flag) for flag in flags]
    if not any("arch" in flag for flag in own if not flag.startswith("-I")):
        own += _architecture_flags(target)
    command = [str(nvcc.path), "-ccbin", host_compiler(), *_FOR_NVCC, *_REPORTING]
    run = _run([*command, *_complete(own, text, nvcc)], name, text, source, nvcc)
    if images := unloadable_images(run.output, target):
        message = f"this build is for {', '.join(images)}, which the {target.name} cannot load"
        raise SubmissionError(message, file=source.fallback.file, line=source.fallback.line)
    return read_usage(run.output, target)


def check_cpp(name: str, text: str, flags: Sequence[str], origin: Origin) -> None:
    nvcc = Nvcc.find()
    toolkit = ["-isystem", str(nvcc.toolkit / "include")]
    own = [flag for flag in flags if not flag.startswith("-m")]  # those are for the server's CPU
    command = [host_compiler(), "-fsyntax-only", *toolkit, *_complete(own, text, nvcc)]
    _run(command, name, text, SourceMap(name, text, origin), nvcc)


def _run(command: list[str], name: str, text: str, source: SourceMap, nvcc: Nvcc) -> Run:
    folders = [Path(each[2:]) for each in command if each.startswith("-I")]
    headers = sorted(file for each in folders for file in each.rglob("*") if file.is_file())
    key = repr([nvcc.version, torch.__version__, *((f, f.stat().st_mtime_ns) for f in headers)])
    run = run_compiler(command, name, text, key=key, check=require_machine_sufficed)
    if not run.succeeded:
        raise explain(run, source)
    return run


def _complete(flags: Sequence[str], text: str, nvcc: Nvcc) -> list[str]:
    """The file's flags, with what torch adds to those of either compiler."""
    system = [_TORCH, _TORCH / "torch/csrc/api/include", Path(sysconfig.get_path("include"))]
    if not (nvcc.toolkit / "include" / "cusolverDn.h").exists():
        system.insert(0, _OWN_HEADERS)
    standards = [flag.lstrip("-") for flag in flags if re.match(r"--?std=", flag)]
    # The headers of the torch that is installed here may need more than the server's do.
    standard = standards[-1] if standards and not _TORCH_HEADER.search(text) else "std=c++20"
    return [
        *(word for flag, folder in include_folders(flags) for word in (flag, str(folder))),
        *(word for folder in system for word in ("-isystem", str(folder))),
        *_DEFINES,
        *(flag for flag in flags if not re.match(r"--?std=", flag)),
        f"-{standard}",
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
