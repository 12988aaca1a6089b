"""ROCm as one submission finds it installed: its runtime libraries and its compilers."""

import functools
import os
import re
import sys
from pathlib import Path

from hipsmith.host.device.device import Device
from hipsmith.host.hip import library
from hipsmith.host.hip.builder import Builder
from hipsmith.host.hip.flydsl import FlyDsl
from hipsmith.host.hip.hipcc import Hipcc
from hipsmith.host.hip.runtime import Runtime
from hipsmith.host.sandbox import redirects

# What the server has and nothing here stands in for, by the audit event that reaches for it.
_TOOLS = re.compile(
    r"\b(?:amdclang|rocminfo|rocm-smi|amd-smi|rocprof\w*)\b|/opt/rocm[^\s'\"]*/bin/[\w.+-]+"
)
_OUT_OF_REACH = {
    "ctypes.dlopen": re.compile(r"lib(?:amdhip|hip|roc|hsa|amd_comgr)\w*\.so[.\d]*"),
    "os.system": _TOOLS,
    "subprocess.Popen": _TOOLS,
}


class Installation:
    """Takes the worker over for good."""

    def __init__(self, device: Device, builder: Builder) -> None:
        self._device = device
        self._server = library.serve_with(Runtime(device, builder).serve)
        library.redirect_ctypes(lambda name: device.invocation.unsupported(name))
        self._hipcc = Hipcc(builder.origin, builder.clang, device.target, builder.artifacts)
        self._flydsl = FlyDsl(device, builder.artifacts.folder)
        sys.meta_path.insert(0, self._flydsl)
        program = self._hipcc.install()
        os.environ["PATH"] = f"{program.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"

        # Redirecting slows every file function a little, so it is only for a file that may need it.
        if b"rocm" in device.invocation.submission.read_bytes().lower():
            files = {f"lib/{name}": library.load_libraries() for name in library.NAMES}
            files |= dict.fromkeys(("bin/hipcc", "hip/bin/hipcc"), program)
            versioned = (
                [f"/opt/rocm-{device.target.software.rocm}"] if device.target.software else []
            )
            for folder in ("/opt/rocm", *versioned):
                for name, local in files.items():
                    redirects.redirect(f"{folder}/{name}", functools.partial(_lead_to, local))

    def review(self, error: BaseException | None) -> None:
        """After some of the submission's code has run, or has raised `error`."""
        invocation = self._device.invocation
        invocation.failure = invocation.failure or self._hipcc.failure()
        self._flydsl.review(error)


def out_of_reach(event: str, arguments: tuple[object, ...]) -> str | None:
    """The part of ROCm that an audit event reaches for, if nothing here stands in for it."""
    if (pattern := _OUT_OF_REACH.get(event)) is None:
        return None
    command = str(arguments[1] if event == "subprocess.Popen" else arguments[0])
    found = pattern.search(command)
    return found[0] if found and not library.is_ours(command) else None


def _lead_to(local: Path, inside: Path, depth: float) -> Path:
    return local / inside
