"""What a submission gets when it imports one of the server's libraries, or finds it missing."""

import builtins
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from hipsmith.errors import SubmissionError
from hipsmith.extras import install_command
from hipsmith.host import STAND_INS
from hipsmith.host.device.device import Device
from hipsmith.host.libraries.checkouts import libraries
from hipsmith.host.libraries.real_library import RealLibrary
from hipsmith.host.libraries.stand_ins import StandIns
from hipsmith.host.sandbox.patches import Patches, Scope
from hipsmith.host.sandbox.redirects import Redirects
from hipsmith.host.torch.tensors import TrackedTensors
from hipsmith.host.triton.support import Triton

_GPU_COMPILERS = {"tilelang": "TileLang", "hip": "hip-python"}


class _FailedImport(SubmissionError):
    kind = "exception"


class Libraries:
    def __init__(
        self, root: Path, patches: Patches, device: Device, tensors: TrackedTensors, triton: Triton
    ) -> None:
        self._patches, self._device, self._tensors, self._triton = patches, device, tensors, triton
        self._checkouts = {each: each.checkout() for each in libraries(root / STAND_INS)}
        self._described = {each.name: each for each in self._checkouts}
        self._stand_ins = StandIns(root / STAND_INS, self._described, self._call, self._missing)
        patches.find_modules(self._stand_ins.find)
        patches.wrap(builtins, "__import__", self._import, Scope.SUBMISSION)

    def use_checkouts(self, redirects: Redirects) -> None:
        """From now on. The task's reference keeps the stand-ins that it has imported."""
        for library, checkout in self._checkouts.items():
            if checkout:
                self._stand_ins.retire(library.name)
                real = RealLibrary(library, checkout, self._device, redirects)
                self._patches.find_modules(real.find)
                self._triton.renames.append(real.copy.original)

    def advice(self, submission: Path) -> str:
        """A sentence for each missing checkout that the file names by the server's path."""
        return "".join(
            f". For {each.server_folder}, {each.how_to_get}"
            for each, checkout in self._checkouts.items()
            if not checkout and each.server_folder.encode() in submission.read_bytes()
        )

    def _call(self, name: str, function: Callable[[], Any], arguments: Any) -> Any:
        if not self._device.invocation.is_calling:
            return function()
        if library := self._described.get(name.partition(".")[0]):
            self._device.invocation.add_once(library.stand_in_warning)
        return self._tensors.stand_in(f"{name} (stand-in)", function, arguments)

    def _missing(self, name: str) -> NoReturn:
        library = self._described.get(name.partition(".")[0])
        advice = f"; {library.stand_in_warning.advice}" if library else ""
        self._device.invocation.cannot_judge(f"the workspace's {STAND_INS}/ has no {name}{advice}")

    def _import(self, load: Any, name: str, globals: Any = None, *more: Any, **named: Any) -> Any:
        if not globals or globals.get("__name__") != "submission":
            return load(name, globals, *more, **named)
        if compiler := _GPU_COMPILERS.get(name.partition(".")[0]):
            self._device.invocation.unsupported(compiler)
        try:
            return load(name, globals, *more, **named)
        except ImportError as error:
            self._explain(name, error)
            raise

    def _explain(self, name: str, error: ImportError) -> None:
        invocation, package = self._device.invocation, name.partition(".")[0]
        is_absent = isinstance(error, ModuleNotFoundError)
        if is_absent and package in self._stand_ins.names:
            self._missing(name)
        if error.name == "flydsl":
            invocation.cannot_judge(f"this file needs FlyDSL: run {install_command('flydsl')}")
        if "triton" in (package, error.name) and not sys.modules.get("triton"):
            self._triton.note_missing(error)
        elif is_absent and self._is_as_on_server(error.name or ""):
            invocation.explain(error, _FailedImport(f"ModuleNotFoundError: {error}"))

    def _is_as_on_server(self, module: str) -> bool:
        """Whether the package of a module is here as the server has it."""
        return module.startswith("triton.") or any(
            checkout and module.startswith(f"{each.name}.") and not module.startswith(each.built)
            for each, checkout in self._checkouts.items()
        )
