"""Which back end gets a file, and which GPUs it can run on as far as its text tells."""

import re
from collections.abc import Callable
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.rules import read_target
from hipsmith.run.backends.interface import Machine
from hipsmith.run.capabilities import AUTO, BACKENDS, COMPILE, EMU, GPU, Capabilities
from hipsmith.target import AMD, NVIDIA, TARGETS, Target, stand_in_for
from hipsmith.workspace import Workspace
from hipsmith.workspace.config import ENTRY_POINT

_FAMILIES = {each.prefix: f"{each.vendor} GPUs" for each in (AMD, NVIDIA)}

# Device files of AMD's driver, of NVIDIA's, and of either under WSL.
_DRIVERS = ("/dev/kfd", "/dev/nvidiactl", "/dev/dxg")
_AMD_FLAG = re.compile(r"(?:offload-arch|amdgpu-target|PYTORCH_ROCM_ARCH)\W+(gfx[0-9a-f]+)")
_NVIDIA_FLAG = re.compile(r"arch[= ](?:compute|sm)_(\d+)(a?)")
_AMD_INSTRUCTIONS = re.compile(r"__builtin_amdgcn_|\bv_mfma_|^\s*(?:import|from) aiter\b", re.M)
_HIP = re.compile(r"<hip/|\bhipLaunchKernelGGL\b")


def may_have_gpu() -> bool:
    """False is certain, and spares a machine without a GPU the seconds that asking torch takes."""
    return any(Path(driver).exists() for driver in _DRIVERS)


def likely_backend(workspace: Workspace, wanted: str) -> Capabilities:
    """As far as can be told before any file is read, or a GPU is asked."""
    if wanted != AUTO:
        return BACKENDS[wanted]
    return GPU if may_have_gpu() else _without_gpu(workspace)


def choose(
    workspace: Workspace, name: str, text: str, wanted: str, find_gpu: Callable[[], Machine]
) -> Capabilities:
    """The back end for a file. Raises `CannotJudgeError`, as `find_gpu` does, if there is none."""
    if workspace.multi_gpu:
        raise CannotJudgeError("this task runs on several GPUs, and hipsmith drives only one")
    if workspace.functions != (ENTRY_POINT,):
        calls = " and ".join(workspace.functions)
        raise CannotJudgeError(
            f"this task's evaluator calls {calls}, and hipsmith only {ENTRY_POINT}"
        )
    targets = targets_of(text, workspace.architecture)
    built_for = f"{name} is built for {_describe(targets)}"
    chosen, also = BACKENDS.get(wanted), ""
    if chosen and chosen.uses_gpu:
        if runs_on(targets, (gpu := find_gpu()).architecture or ""):
            return chosen
        hint = "; use --backend emu" if _can_emulate(targets) else ""
        raise CannotJudgeError(f"{built_for}, but {_describe_gpu(gpu)}{hint}")
    if chosen is None:
        try:
            if runs_on(targets, (gpu := find_gpu()).architecture or ""):
                return GPU
            also = f", and {_describe_gpu(gpu)}"
        except CannotJudgeError as error:
            also = f", and {error}"
        chosen = _without_gpu(workspace)
    if not chosen.emulates:
        if targets and all(each.startswith(AMD.prefix) for each in targets):
            raise CannotJudgeError(f"{built_for}, but the board runs on {workspace.gpu}")
        return chosen
    try:
        emulated = emulated_target(workspace).architecture
    except CannotJudgeError as error:
        raise CannotJudgeError(f"{error}{also}") from None
    if not _can_emulate(targets):
        raise CannotJudgeError(f"{built_for}, but the emulator runs only {emulated} code{also}")
    return chosen


def emulated_target(workspace: Workspace) -> Target:
    """The leaderboard's GPU. A verdict from the emulator of another would be wrong both ways."""
    if workspace.target is None or not workspace.target.emulated:
        known = ", ".join(each.name for each in TARGETS if each.emulated)
        raise CannotJudgeError(
            f"{workspace.name} runs on {workspace.gpu}, and the emulator has only {known}"
        )
    return workspace.target


def target_for_emulator(workspace: Workspace) -> Target:
    """On an NVIDIA board it is a stand-in, which gives no verdict."""
    if is_compile_only(workspace):
        return stand_in_for(compiled_target(workspace))
    return emulated_target(workspace)


def compiled_target(workspace: Workspace) -> Target:
    """The leaderboard's GPU, if files can be compiled for it and not emulated."""
    if not is_compile_only(workspace) or workspace.target is None:
        known = ", ".join(each.name for each in TARGETS if each.platform is NVIDIA)
        raise CannotJudgeError(
            f"{workspace.name} runs on {workspace.gpu}, and the compile back end has only {known}"
        )
    return workspace.target


def is_compile_only(workspace: Workspace) -> bool:
    return workspace.target is not None and workspace.target.platform is NVIDIA


def targets_of(text: str, leaderboard: str | None) -> list[str]:
    """Architectures such as `gfx950`, or whole families. None at all means that any GPU will do.

    CUDA source alone says nothing, since torch translates it for ROCm.
    """
    if declared := read_target(text):
        return [declared]
    targets = sorted(set(_AMD_FLAG.findall(text)))
    if not targets and _AMD_INSTRUCTIONS.search(text):
        targets = [
            leaderboard if leaderboard and leaderboard.startswith(AMD.prefix) else AMD.prefix
        ]
    if not targets and _HIP.search(text):
        targets = [AMD.prefix]
    codes = _NVIDIA_FLAG.findall(text)
    if all(suffix for _, suffix in codes):  # code for sm_90a runs on no later GPU
        return targets + sorted({NVIDIA.prefix + number for number, _ in codes})
    return [*targets, NVIDIA.prefix]


def runs_on(targets: list[str], architecture: str) -> bool:
    families = tuple(each for each in targets if each in _FAMILIES)
    return not targets or architecture in targets or architecture.startswith(families)


def _without_gpu(workspace: Workspace) -> Capabilities:
    return COMPILE if is_compile_only(workspace) else EMU


def _can_emulate(targets: list[str]) -> bool:
    return not targets or any(target.startswith(AMD.prefix) for target in targets)


def _describe_gpu(gpu: Machine) -> str:
    return f"this GPU is {gpu.device} ({gpu.architecture})"


def _describe(targets: list[str]) -> str:
    return " and ".join(_FAMILIES.get(target, target) for target in targets)
