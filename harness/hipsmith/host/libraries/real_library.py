"""The user's checkout of a library, imported in place of its stand-in and run on the emulator."""

import importlib
import importlib.abc
import importlib.util
import os
import sys
import types
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NoReturn

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.extras import install_command
from hipsmith.host.device.device import Arguments, Device
from hipsmith.host.device.module import DeviceModule
from hipsmith.host.libraries.checkouts import Library, commit_of
from hipsmith.host.sandbox.patches import replaced
from hipsmith.host.sandbox.private_copy import PrivateCopy
from hipsmith.host.sandbox.redirects import Redirects
from hipsmith.results.record import Finding
from hipsmith.toolchain import load_code_object


class Gpu:
    """What a workspace's `real_NAME/start.py` may use of the emulator."""

    def __init__(self, device: Device, redirects: Redirects) -> None:
        self.target = device.target
        self._device, self._redirects = device, redirects
        self._modules: dict[Path, DeviceModule] = {}

    def launch(
        self, file: Path, name: str, grid: Sequence[int], block: Sequence[int], arguments: Arguments
    ) -> None:
        """Run a kernel of a code object."""
        device = self._device
        try:
            if file not in self._modules:
                with device.invocation.untimed():
                    code = load_code_object(file.read_bytes(), self.target)
                    self._modules[file] = device.load_module(code)
            module = self._modules[file]
            device.launch_kernel(
                module, name, grid, block, arguments, stream=device.streams.current
            )
        except HipsmithError as error:
            device.invocation.abort(error)

    def lack(self, what: str) -> NoReturn:
        """End the run with exit 3, even if the submission catches errors."""
        self._device.invocation.unsupported(what)

    def redirect(self, folder: str, to: Path) -> None:
        self._redirects.add(folder, to)


class RealLibrary(importlib.abc.Loader):
    """Starts at the submission's first import of it, since that takes seconds.

    On the server it was imported before the submission, so the submission's environment
    variables and changes to its files do not reach that import.
    """

    def __init__(
        self, library: Library, checkout: Path, device: Device, redirects: Redirects
    ) -> None:
        self.library, self.copy = library, PrivateCopy(checkout)
        self._device, self._redirects = device, redirects
        device.library_checkouts.append(checkout)
        self._environment = dict(os.environ)
        self._is_started = False
        self._failure: CannotJudgeError | None = None
        for folder in (library.server_folder, str(self.copy.folder)):
            redirects.add(folder, self._resolve, headers=checkout)

    def find(self, fullname: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if fullname == self.library.name and self._failure:
            self._device.invocation.abort(self._failure)
        if fullname != self.library.name or self._is_started:
            return None
        folder = self.copy.folder / fullname
        return importlib.util.spec_from_file_location(
            fullname, folder / "__init__.py", loader=self, submodule_search_locations=[str(folder)]
        )

    def exec_module(self, module: types.ModuleType) -> None:
        del sys.modules[module.__name__]  # the import takes whichever module is there at its end
        self._start()

    def _resolve(self, relative: Path, depth: float) -> Path:
        if relative.suffix == ".py" and not self._is_started:
            with self._redirects.suspended(False):
                self._start()
        return self.copy.resolve(relative, depth)

    def _start(self) -> None:
        self._is_started = True
        library, invocation = self.library, self._device.invocation
        if missing := library.missing_modules():
            needs = f"the real {library.name} needs {', '.join(missing)}"
            self._fail(f"{needs}: run {install_command('triton')}")
        commit = commit_of(self.copy.checkout)
        if commit and not commit.startswith(library.server_commit):
            message = (
                f"{library.name} is at {commit[:7]} here and {library.server_commit} on the server"
            )
            advice = f"run git checkout {library.server_commit} in {self.copy.checkout}"
            invocation.add_once(Finding("environment", "warning", message, advice=advice))
        changed = dict(os.environ.items() - self._environment.items())
        for name in changed:
            del os.environ[name]
        os.environ.update(self._environment)
        try:
            with invocation.untimed():
                with self._redirects.suspended():
                    self.copy.copy_modules(library.imported)
                _import_start(library.adapter).start(
                    self.copy.folder, Gpu(self._device, self._redirects)
                )
        except Exception as error:
            problem = f"the {library.name} in {self.copy.checkout} cannot be imported"
            advice = f"For the server's version, {library.how_to_get}"
            self._fail(f"{problem}: {error!r}. {advice}")
        os.environ.update(changed)

    def _fail(self, message: str) -> NoReturn:
        self._failure = CannotJudgeError(message)
        self._device.invocation.abort(self._failure)


def _import_start(adapter: Path) -> types.ModuleType:
    package = sys.modules[adapter.name] = types.ModuleType(adapter.name)
    package.__path__ = [str(adapter)]
    with replaced(sys, "dont_write_bytecode", True):  # it would litter the workspace
        return importlib.import_module(f"{adapter.name}.start")
