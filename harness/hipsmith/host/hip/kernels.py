"""The kernels of one library that a submission has opened."""

import functools

from hipsmith.host.build.sources import Build
from hipsmith.host.device.device import Device
from hipsmith.host.device.module import DeviceModule
from hipsmith.toolchain.device import DeviceIr


class LibraryKernels:
    """In a hurry, the first kernel that is launched does not wait for the others' code."""

    def __init__(self, device: Device, built: Build, *, in_a_hurry: bool) -> None:
        self._device, self._built = device, built
        self._may_go_ahead = in_a_hurry
        self._ahead: list[tuple[DeviceIr, DeviceModule]] = []
        if not in_a_hurry:
            _ = self.modules

    @functools.cached_property
    def modules(self) -> list[DeviceModule]:
        """One for each unit, with the code of its whole file."""
        self._may_go_ahead = False
        with self._device.invocation.untimed():
            code = self._built.code_for(self._device.target)
            return [self._device.load_module(*each) for each in code]

    def module_of(self, kernel: str) -> DeviceModule | None:
        if self._may_go_ahead:
            self._may_go_ahead = False
            with self._device.invocation.untimed():
                for ir, sources in self._built.device_ir:
                    if ir.target == self._device.target and (code := ir.alone(kernel)):
                        self._ahead.append((ir, self._device.load_module(code, sources)))
        return _having(kernel, [each for _, each in self._ahead]) or _having(kernel, self.modules)

    def confirm(self) -> bool:
        """Whether a kernel that went ahead was the whole file's, which serves from now on."""
        self._may_go_ahead, ahead, self._ahead = False, self._ahead, []
        return all(ir.holds(module.program.code) for ir, module in ahead)


def _having(kernel: str, modules: list[DeviceModule]) -> DeviceModule | None:
    return next((each for each in modules if kernel in each.program.kernels), None)
