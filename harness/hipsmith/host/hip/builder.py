"""Compiles for one submission, and loads what was compiled onto its device."""

import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from hipsmith.host.build import rocm_libraries
from hipsmith.host.build.artifacts import Artifacts
from hipsmith.host.build.literals import Literals
from hipsmith.host.build.places import Origin, bare_code
from hipsmith.host.build.sources import Unit, build, link
from hipsmith.host.device.device import Device
from hipsmith.host.device.module import DeviceModule
from hipsmith.toolchain import Clang, DeviceCode


class Builder:
    def __init__(
        self, device: Device, root: Path, clang: Clang, redirect: Callable[[str], str]
    ) -> None:
        self._build = functools.partial(build, clang=clang, target=device.target, redirect=redirect)
        self._device, self._root, self.clang = device, root, clang
        self.target = device.target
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
            built = self._build(units, origin)
            return self.artifacts.add_host_code(link(built, origin), name, built)

    def code_object(self, unit: Unit) -> DeviceCode:
        with self._device.invocation.untimed():
            built = self._build([unit], self.origin, for_host=False)
        code = built.code_object(self._device.target)
        self.artifacts.add(code.code_object, "code.hsaco", built)
        return code

    def load(self, data: bytes) -> list[DeviceModule] | None:
        """The modules for a library or code object, or None if it was not built in this run."""
        if (built := self.artifacts.find(data)) is None:
            return None
        with self._device.invocation.untimed():
            return [self._device.load_module(*each) for each in built.code_for(self._device.target)]
