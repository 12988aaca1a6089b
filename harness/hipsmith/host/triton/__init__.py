"""Triton and Gluon on the emulator. Only this module may be imported where Triton is missing."""

import importlib.abc
import importlib.machinery
import os
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from hipsmith.errors import CannotJudgeError
from hipsmith.host.device.device import Device
from hipsmith.results.record import Finding
from hipsmith.target import Target

if TYPE_CHECKING:
    from hipsmith.host.triton.autotune import Autotuning, Measure

INSTALL = "pip install 'hipsmith[triton]'"


class Triton(importlib.abc.MetaPathFinder):
    """Waits for the first import of Triton, and then connects it to the device."""

    def __init__(self, device: Callable[[], Device], target: Target) -> None:
        self.measure: Measure = _untimed
        self.renames: list[Callable[[str], str]] = []  # give a source file its lasting name
        self._device, self._target = device, target
        self._autotuning: Autotuning | None = None
        for name in ("TRITON_INTERPRET", "TRITON_CACHE_DIR"):  # the user's own, not the server's
            os.environ.pop(name, None)
        os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")  # later versions turn it off
        if sys.modules.get("triton"):
            self._connect()

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != "triton":
            return None
        others = (each.find_spec(fullname, path) for each in sys.meta_path if each is not self)
        if (spec := next(filter(None, others), None)) and spec.origin:
            spec.loader = _Loader(fullname, spec.origin, self._connect)
        return spec

    def choices(self) -> list[str]:
        """The configuration that `autotune` picked for each kernel of the latest call."""
        return self._autotuning.choices() if self._autotuning else []

    def alternatives(self) -> Iterator[str]:
        """Each step puts other configurations in force, and names them."""
        return self._autotuning.alternatives() if self._autotuning else iter(())

    def note_missing(self, error: ImportError) -> None:
        """A file that goes on without Triton is judged, with a warning."""
        invocation = self._device().invocation
        invocation.explain(error, CannotJudgeError(f"this file needs Triton: run {INSTALL}"))
        message = "Triton is not installed here, though the server has it"
        invocation.add_once(Finding("environment", "warning", message, advice=f"run {INSTALL}"))

    def _connect(self) -> None:
        from hipsmith.host.triton.connect import connect

        self._autotuning = connect(
            self._device, self._target, self.renames, lambda work: self.measure(work)
        )


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, then: Callable[[], None]) -> None:
        super().__init__(name, path)
        self._then = then

    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        try:
            self._then()
        except Exception as error:  # a version too far from the server's
            version = getattr(module, "__version__", "")
            raise CannotJudgeError(f"Triton {version} does not work here: {error!r}") from error


def _untimed(work: Callable[[], object]) -> float:
    work()
    return 1.0
