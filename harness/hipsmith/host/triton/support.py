"""Waits for the first import of Triton, and then connects it to the device."""

import os
import types
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from hipsmith.errors import CannotJudgeError
from hipsmith.extras import install_command
from hipsmith.host.device.device import Device
from hipsmith.host.sandbox.patches import Patches
from hipsmith.results.record import Finding

if TYPE_CHECKING:
    from hipsmith.host.triton.autotune import Autotuning, Measure


class Triton:
    def __init__(self, patches: Patches, device: Device) -> None:
        self.measure: Measure  # the back end sets it
        self.renames: list[Callable[[str], str]] = []  # give a source file its lasting name
        self._patches, self._device = patches, device
        self._autotuning: Autotuning | None = None
        for name in ("TRITON_INTERPRET", "TRITON_CACHE_DIR"):  # the user's own, not the server's
            patches.set_item(os.environ, name, None)
        fusion = "TRITON_DEFAULT_FP_FUSION"  # later versions turn it off
        patches.set_item(os.environ, fusion, os.environ.get(fusion, "1"))
        patches.after_import("triton", self._connect)

    def choices(self) -> list[str]:
        """The configuration that `autotune` picked for each kernel of the latest call."""
        return self._autotuning.choices() if self._autotuning else []

    def alternatives(self) -> Iterator[str]:
        """Each step puts other configurations in force, and names them."""
        return self._autotuning.alternatives() if self._autotuning else iter(())

    def note_missing(self, error: ImportError) -> None:
        """A file that goes on without Triton is judged, with a warning."""
        invocation = self._device.invocation
        remedy = f"run {install_command('triton')}"
        invocation.explain(error, CannotJudgeError(f"this file needs Triton: {remedy}"))
        message = "Triton is not installed here, though the server has it"
        invocation.add_once(Finding("environment", "warning", message, advice=remedy))

    def _connect(self, triton: types.ModuleType) -> None:
        try:
            from hipsmith.host.triton.connect import connect

            self._autotuning = connect(
                self._patches, self._device, self.renames, lambda work: self.measure(work)
            )
        except Exception as error:  # a version too far from the server's
            version = getattr(triton, "__version__", "")
            raise CannotJudgeError(f"Triton {version} does not work here: {error!r}") from error
