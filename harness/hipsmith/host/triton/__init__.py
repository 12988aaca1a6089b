"""Triton and Gluon on the emulator. Only this module may be imported where Triton is missing."""

import importlib.abc
import importlib.machinery
import os
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hipsmith.errors import CannotJudgeError
from hipsmith.host.activity import Activity
from hipsmith.host.device import Device
from hipsmith.results.record import Finding
from hipsmith.target import Target

if TYPE_CHECKING:
    from hipsmith.host.triton.autotune import Autotuning

INSTALL = "pip install 'hipsmith[triton]'"

Measure = Callable[[Callable[[], object]], float]  # runs some launches; their time in µs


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
        spec = importlib.machinery.PathFinder.find_spec(fullname) if fullname == "triton" else None
        if spec is None or spec.origin is None:
            return None
        spec.loader = _Loader(fullname, spec.origin, self._connect)
        return spec

    def choices(self) -> list[str]:
        """The configuration that `autotune` picked for each kernel of the latest call."""
        return self._autotuning.choices() if self._autotuning else []

    def alternatives(self) -> Iterator[str]:
        """Each step puts other configurations in force, and names them."""
        return self._autotuning.alternatives() if self._autotuning else iter(())

    def note_missing(self, error: ModuleNotFoundError) -> None:
        """A file that goes on without Triton is judged, with a warning."""
        activity = self._device().activity
        activity.explain(error, CannotJudgeError(f"this file needs Triton: run {INSTALL}"))
        message = "Triton is not installed here, though the server has it"
        activity.add_once(Finding("environment", "warning", message, advice=f"run {INSTALL}"))

    def _connect(self) -> None:
        from hipsmith.host.triton import cache, printing
        from hipsmith.host.triton.autotune import Autotuning
        from hipsmith.host.triton.compiler import Compiler
        from hipsmith.host.triton.driver import Driver
        from hipsmith.host.triton.sources import SUBMISSION, TRITON_FOLDER, name_files

        def activity() -> Activity:
            return self._device().activity

        def rename(file: str) -> str:
            for lasting in self.renames:
                file = lasting(file)
            return SUBMISSION if file == str(activity().submission) else file

        def guard(event: str, arguments: tuple[Any, ...]) -> None:
            """On the server such an edit ends with the job. Here it would stay for good."""
            if event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY:
                file = Path(str(arguments[0]))
                if file.suffix == ".py" and file.is_relative_to(TRITON_FOLDER):
                    activity().lack(f"an edit of Triton's own {file.name}")

        sys.addaudithook(guard)
        compiler = Compiler(activity, name_files(rename), self._target)
        Driver(self._device, self._target, compiler.assembly).install()
        self._autotuning = Autotuning(activity, compiler, lambda work: self.measure(work))
        printing.install(self._target)
        cache.install(lambda: activity().submission, printing.sources())


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, then: Callable[[], None]) -> None:
        super().__init__(name, path)
        self._then = then

    def exec_module(self, module: types.ModuleType) -> None:
        try:
            super().exec_module(module)
            self._then()
        except Exception as error:  # a broken installation, or a version too far from ours
            version = getattr(module, "__version__", "")
            raise CannotJudgeError(f"Triton {version} does not work here: {error!r}") from error


def _untimed(work: Callable[[], object]) -> float:
    work()
    return 1.0
