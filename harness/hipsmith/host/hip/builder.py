"""Compiles for one submission, and loads what was compiled onto its device."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from hipsmith.host.build import rocm_libraries
from hipsmith.host.build.artifacts import Artifacts
from hipsmith.host.build.literals import Literals
from hipsmith.host.build.places import Origin, bare_code
from hipsmith.host.build.sources import Build, Unit, build, link
from hipsmith.host.device.device import Device
from hipsmith.host.hip.kernels import LibraryKernels
from hipsmith.toolchain import Clang, DeviceCode


class Builder:
    def __init__(
        self, device: Device, root: Path, clang: Clang, redirect: Callable[[str], str]
    ) -> None:
        self._build = functools.partial(build, clang=clang, target=device.target, redirect=redirect)
        self._device, self._root, self.clang = device, root, clang
        self.target = device.target
        self.in_a_hurry = False  # until `confirm`
        self._builds: list[Build] = []
        self._opened: list[LibraryKernels] = []
        self._literals = Literals(device.invocation.submission.read_bytes())
        self._folder = tempfile.TemporaryDirectory()
        self.artifacts = Artifacts(Path(self._folder.name))

    @property
    def origin(self) -> Origin:
        invocation = self._device.invocation
        return Origin(invocation.submission, self._literals, self._root, invocation.line())

    def library(self, name: str, units: Sequence[Unit]) -> Path:
        origin = self.origin
        for caveat in rocm_libraries.caveats(bare_code("\n".join(unit.text for unit in units))):
            self._device.invocation.add_once(caveat)
        with self._device.invocation.untimed():
            built = self._build(units, origin, in_a_hurry=self.in_a_hurry)
            self._builds.append(built)
            return self.artifacts.add_host_code(link(built, origin), name, built)

    def code_object(self, unit: Unit) -> DeviceCode:
        with self._device.invocation.untimed():
            built = self._build([unit], self.origin, for_host=False)
        code = built.code_object(self._device.target)
        self.artifacts.add(code.code_object, "code.hsaco", built)
        return code

    def load(self, data: bytes) -> LibraryKernels | None:
        """Those of a library or code object, or None if it was not built in this run."""
        if (built := self.artifacts.find(data)) is None:
            return None
        self._opened.append(LibraryKernels(self._device, built, in_a_hurry=self.in_a_hurry))
        return self._opened[-1]

    def confirm(self) -> bool:
        """End the hurry. Whether all that has run is what builds of whole files would have run."""
        self.in_a_hurry = False
        for built in self._builds:
            built.device_code()
        return all(each.confirm() for each in self._opened)
