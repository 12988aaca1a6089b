"""Which GPUs a file can run on, as far as its text tells."""

import re
from pathlib import Path

from hipsmith.rules import read_target

AMD, NVIDIA = "gfx", "sm_"

# Device files of AMD's driver, of NVIDIA's, and of either under WSL.
_DRIVERS = ("/dev/kfd", "/dev/nvidiactl", "/dev/dxg")
_AMD_FLAG = re.compile(r"(?:offload-arch|amdgpu-target|PYTORCH_ROCM_ARCH)\W+(gfx[0-9a-f]+)")
_NVIDIA_FLAG = re.compile(r"arch[= ](?:compute|sm)_\d")
_AMD_INSTRUCTIONS = re.compile(r"__builtin_amdgcn_|\bv_mfma_|^\s*(?:import|from) aiter\b", re.M)
_HIP = re.compile(r"<hip/|\bhipLaunchKernelGGL\b")


def may_have_gpu() -> bool:
    """False is certain, and spares a machine without a GPU the seconds that asking torch takes."""
    return any(Path(driver).exists() for driver in _DRIVERS)


def targets_of(text: str, leaderboard: str | None) -> list[str]:
    """Architectures such as `gfx950`, or whole families. None at all means that any GPU will do.

    CUDA source alone says nothing, since torch translates it for ROCm.
    """
    if declared := read_target(text):
        return [declared]
    targets = sorted(set(_AMD_FLAG.findall(text)))
    if not targets and _AMD_INSTRUCTIONS.search(text):
        targets = [leaderboard if leaderboard and leaderboard.startswith(AMD) else AMD]
    if not targets and _HIP.search(text):
        targets = [AMD]
    return targets + ([NVIDIA] if _NVIDIA_FLAG.search(text) else [])


def runs_on(targets: list[str], architecture: str) -> bool:
    return not targets or architecture in targets or architecture[: len(AMD)] in targets


def can_emulate(targets: list[str]) -> bool:
    return not targets or any(target.startswith(AMD) for target in targets)


def describe(targets: list[str]) -> str:
    names = {AMD: "AMD GPUs", NVIDIA: "NVIDIA GPUs"}
    return " and ".join(names.get(target, target) for target in targets)
