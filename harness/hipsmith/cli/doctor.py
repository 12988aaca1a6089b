"""`hipsmith doctor`: what is installed, whether it works, and what the emulator covers."""

import collections
import contextlib
import importlib.metadata
import platform
import re
import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hipsmith import __version__
from hipsmith.cli.cache import cache_facts, describe_cache, warm_cache
from hipsmith.cli.options import clang_option, json_option, workspace_option
from hipsmith.cli.output import plain, print_json, say
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.extras import install_command
from hipsmith.results.record import SCHEMA

if TYPE_CHECKING:
    from hipsmith.host.libraries.checkouts import Library

_LABEL_WIDTH = 12

_FAMILIES = {
    "matrix": r"v_s?mfma",
    "vector": r"v_",
    "scalar": r"s_",
    "LDS": r"ds_",
    "memory": r"",
}
# The scale of A is byte 1 of its register.
_PROBE = """
using i32x8 = int __attribute__((ext_vector_type(8)));
using f32x4 = float __attribute__((ext_vector_type(4)));
extern "C" __global__ void probe(float* out) {
  const i32x8 ones = 0x22222222;
  int scales = 0x807F;
  asm("" : "+v"(scales));
  out[threadIdx.x] = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
      ones, ones, f32x4{}, 4, 4, 1, scales, 0, scales)[0];
}
"""
_PROBE_SUM = 256


@click.command()
@workspace_option
@clang_option
@click.option("--instructions", is_flag=True, help="List every instruction that is emulated.")
@json_option
def command(
    workspace_path: Path | None, clang: Path | None, instructions: bool, as_json: bool
) -> None:
    """Report the toolchain, the GPU and the emulator's coverage.

    Compiles and runs one small kernel, and exits with 3 if that does not work.
    """
    facts: dict[str, Any] = {
        "hipsmith": __version__,
        "platform": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "torch": _installed("torch"),
        "triton": _triton_version(),
        "gpu": _gpu(),
        "nvcc": _installed("nvidia-cuda-nvcc"),
        "popcorn": shutil.which("popcorn-cli") or shutil.which("popcorn"),
        "workspace": _workspace(workspace_path),
        "clang": None,
        "back_end": None,
        "disassembler": False,
        "instructions": [],
        "problems": [] if _installed("torch") else ["torch is not installed"],
    }
    try:
        _try_emulator(clang, facts)
    except CannotJudgeError as error:
        facts["problems"].append(str(error))
    facts["cache"] = cache_facts()
    if as_json:
        print_json({"schema": SCHEMA, "passed": not facts["problems"], **facts})
    else:
        _print(facts, list_instructions=instructions)
    sys.exit(CannotJudgeError.exit_code if facts["problems"] else 0)


def _installed(distribution: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(distribution)
    return None


def _triton_version() -> str | None:
    """ROCm's builds of torch bring it under another name."""
    return next(
        filter(None, map(_installed, ("triton", "triton-rocm", "pytorch-triton-rocm"))), None
    )


def _gpu() -> str | None:
    from hipsmith.run.backends.selection import may_have_gpu

    if not (may_have_gpu() and _installed("torch")):
        return None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def _workspace(path: Path | None) -> dict[str, Any] | None:
    from hipsmith.host import STAND_INS
    from hipsmith.host.libraries.checkouts import PREFIX, libraries
    from hipsmith.workspace import Workspace

    try:
        workspace = Workspace.find(path)
    except UsageError as error:
        if path is None and error.file is None:  # there is none, which is no fault
            return None
        raise
    folder = workspace.root / STAND_INS
    real = {each.name: _library(each) for each in libraries(folder)}
    names = (each.stem for each in folder.glob("[!_.]*") if not each.name.startswith(PREFIX))
    return {
        "name": workspace.name,
        "path": str(workspace.root),
        "stand_ins": sorted(name for name in names if not real.get(name, {}).get("checkout")),
        "libraries": real,
    }


def _library(library: "Library") -> dict[str, str | None]:
    from hipsmith.host.libraries.checkouts import commit_of

    if (checkout := library.checkout()) is None:
        status = f"the stand-in; for the real one, {library.how_to_get}"
        return {"checkout": None, "commit": None, "status": status}
    commit = commit_of(checkout)
    status = f"the real one, in {checkout}" + (f" at {commit[:7]}" if commit else "")
    if not (commit or "").startswith(library.server_commit):
        status += f"; the server's is at {library.server_commit}"
    if missing := library.missing_modules():
        status += f"; it needs {', '.join(missing)}: run {install_command('triton')}"
    return {"checkout": str(checkout), "commit": commit, "status": status}


def _try_emulator(clang_path: Path | None, facts: dict[str, Any]) -> None:
    import numpy as np

    from hipsmith.emulator import Launch, Memory, Program, opcode_names
    from hipsmith.host import compile_kernels
    from hipsmith.target import MI355X
    from hipsmith.toolchain import Clang
    from hipsmith.toolchain.rocm import RocmLlvm

    clang = Clang.find(clang_path)
    facts["clang"] = f"{clang.version} ({clang.command[0]})"
    facts["back_end"] = RocmLlvm.find().name
    facts["disassembler"] = True
    warm_cache()
    facts["instructions"] = sorted(opcode_names())
    memory, sums = Memory(), np.zeros(64, np.float32)
    output = memory.add(sums.ctypes.data, sums.nbytes, "the sums")
    kernel = Program(compile_kernels(_PROBE, clang=clang, target=MI355X), memory).kernels["probe"]
    Launch(kernel, (1, 1, 1), (64, 1, 1), [output.address.to_bytes(8, "little")]).run()
    if (sums != _PROBE_SUM).any():
        raise CannotJudgeError(f"a test kernel gave {sums[0]} instead of {_PROBE_SUM}")


def _print(facts: dict[str, Any], *, list_instructions: bool) -> None:
    families = collections.defaultdict(list)
    for name in facts["instructions"]:
        families[next(key for key, start in _FAMILIES.items() if re.match(start, name))].append(
            name
        )
    counts = ", ".join(f"{len(families[key])} {key}" for key in _FAMILIES)
    workspace = facts["workspace"]
    rows = {
        "hipsmith": f"{facts['hipsmith']} on {facts['platform']}",
        "torch": facts["torch"] or "missing",
        "Triton": facts["triton"]
        or f"missing; for files that need it, run {install_command('triton')}",
        "compiler": facts["clang"] or "missing",
        "back end": facts["back_end"] or "missing",
        "nvcc": facts["nvcc"] or f"missing; for NVIDIA boards, run {install_command('nvidia')}",
        "GPU": facts["gpu"] or "none that torch can use, so submissions run on the emulator",
        "coverage": f"{len(facts['instructions'])} instructions: {counts}",
        "cache": describe_cache(facts["cache"]),
        "workspace": f"{workspace['name']} in {workspace['path']}" if workspace else "none here",
        "stand-ins": ", ".join(workspace["stand_ins"] if workspace else []) or "none",
        **{name: each["status"] for name, each in (workspace or {}).get("libraries", {}).items()},
        "popcorn-cli": facts["popcorn"] or "not on the PATH; only `submit` needs it",
    }
    for label, text in rows.items():
        say(plain(label.ljust(_LABEL_WIDTH), "bold"), text)
    for key in _FAMILIES if list_instructions else ():
        say()
        for line in textwrap.wrap(f"{key}: {' '.join(families[key])}", 80):
            say(line)
    say()
    for problem in facts["problems"]:
        say(plain("problem: ", "bold red"), problem)
    if not facts["problems"]:
        say(plain("ready: ", "bold green"), "a test kernel compiled and ran on the emulator")
