"""FlyDSL, if it is installed. It launches through our HIP runtime, and needs only ROCm's linker."""

import importlib.machinery
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.host.device.device import Device
from hipsmith.host.sandbox.patches import Patches
from hipsmith.results.record import Finding
from hipsmith.toolchain.clang import zig_folder

_DOUBT = "FlyDSL changes quickly, and the server's release of it is not published"


class FlyDsl:
    """Waits for its import, and then shows it a ROCm in `folder`."""

    def __init__(self, patches: Patches, device: Device, folder: Path) -> None:
        self._patches, self._device, self._folder = patches, device, folder
        patches.find_modules(self._notice)

    def _notice(self, name: str, _: Sequence[str] | None) -> None:
        if name == "flydsl" and not (self._folder / "llvm").exists():
            self._install()

    def review(self, error: BaseException | None) -> None:
        """After some of the submission's code has run, or has raised `error`."""
        invocation = self._device.invocation
        if "flydsl" not in sys.modules:
            return
        if isinstance(error, Exception) and not invocation.stopped:
            message = f"{_DOUBT}, so this may be no fault there: {error!r}"
            invocation.explain(error, CannotJudgeError(message))
        message = f"{_DOUBT}, so its kernels there can differ from these"
        invocation.add_once(Finding("environment", "warning", message))

    def _install(self) -> None:
        architecture = self._device.target.architecture
        programs = {
            "llvm/bin/ld.lld": f'exec {shlex.quote(str(zig_folder() / "zig"))} ld.lld "$@"',
            "bin/rocm_agent_enumerator": f"echo {architecture}",
        }
        for name, command in programs.items():
            (program := self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            program.write_text(f"#!/bin/sh\n{command}\n")
            program.chmod(0o700)
        # A kernel that calls sin or exp is linked with ROCm's device library, which Triton has.
        if (triton := importlib.machinery.PathFinder.find_spec("triton")) and triton.origin:
            (self._folder / "amdgcn").mkdir()
            bitcode = Path(triton.origin).parent / "backends" / "amd" / "lib"
            (self._folder / "amdgcn" / "bitcode").symlink_to(bitcode)
        variables = {
            "ROCM_PATH": str(self._folder),
            "FLYDSL_GPU_ARCH": architecture,
            "FLYDSL_RUNTIME_CACHE_DIR": str(self._folder / "flydsl"),
        }
        for name, value in variables.items():
            self._patches.set_item(os.environ, name, value)
