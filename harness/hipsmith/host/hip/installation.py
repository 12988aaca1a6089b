"""ROCm as one submission finds it installed: its runtime libraries and its compilers."""

import os
import re

from hipsmith.host.build.flags import ARCHITECTURES_VARIABLE
from hipsmith.host.device.device import Device
from hipsmith.host.hip import library
from hipsmith.host.hip.builder import Builder
from hipsmith.host.hip.flydsl import FlyDsl
from hipsmith.host.hip.hipcc import Hipcc
from hipsmith.host.hip.runtime import Runtime
from hipsmith.host.sandbox.patches import Patches, Scope
from hipsmith.host.sandbox.redirects import Redirects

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
    def __init__(
        self, patches: Patches, redirects: Redirects, device: Device, builder: Builder
    ) -> None:
        self._device = device
        self._server = library.serve_with(Runtime(device, builder).serve)
        library.redirect_ctypes(patches, lambda name: device.invocation.unsupported(name))
        self._hipcc = Hipcc(builder.origin, builder.clang, device.target, builder.artifacts)
        self._flydsl = FlyDsl(patches, device, builder.artifacts.folder)
        program = self._hipcc.install()
        folders = [str(program.parent), *os.get_exec_path()]
        patches.set_item(os.environ, "PATH", os.pathsep.join(folders))
        patches.set_item(os.environ, ARCHITECTURES_VARIABLE, None)  # the server does not set it
        patches.audit(_OUT_OF_REACH, self._audit, Scope.SUBMISSION)

        # Redirecting slows every file function a little, so it is only for a file that may need it.
        if b"rocm" in device.invocation.submission.read_bytes().lower():
            files = {f"lib/{name}": library.load_libraries() for name in library.NAMES}
            files |= dict.fromkeys(("bin/hipcc", "hip/bin/hipcc"), program)
            versioned = (
                [f"/opt/rocm-{device.target.software.rocm}"] if device.target.software else []
            )
            for folder in ("/opt/rocm", *versioned):
                for name, local in files.items():
                    redirects.add(f"{folder}/{name}", local)

    def review(self, error: BaseException | None) -> None:
        """After some of the submission's code has run, or has raised `error`."""
        invocation = self._device.invocation
        invocation.failure = invocation.failure or self._hipcc.failure()
        self._flydsl.review(error)

    def _audit(self, event: str, arguments: tuple[object, ...]) -> None:
        command = str(arguments[1] if event == "subprocess.Popen" else arguments[0])
        found = _OUT_OF_REACH[event].search(command)
        if found and not library.is_ours(command) and self._device.invocation.is_calling:
            self._device.invocation.unsupported(found[0])
