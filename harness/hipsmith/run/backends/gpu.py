"""The `gpu` back end: torch's real `load_inline`, timed as the official evaluator does it.

ROCm builds of torch answer to the name `cuda` too, so one code path serves both makers.
"""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.host import STAND_INS
from hipsmith.host.sandbox.patches import Patches
from hipsmith.results import Finding
from hipsmith.run.backends.gpu_build import RealBuilds
from hipsmith.run.backends.interface import (
    Backend,
    Call,
    GpuFault,
    Machine,
    definition_line,
    import_kernel,
)
from hipsmith.run.options import Options
from hipsmith.run.outcome import describe_exception
from hipsmith.tensors import clone, same_bits, tensors_in
from hipsmith.workspace import Workspace
from hipsmith.workspace.evaluator import Evaluator

GIB = 2**30
CARD_SHARE = 1 / 64
LARGEST_SHARE = 1 / 16  # of the card, that a flush of the evaluator's own size may take
_USUAL = Evaluator()


def flush_bytes(card_bytes: int, chosen_gib: float | None, servers_gib: float | None = None) -> int:
    """How much to overwrite before each sample. The server's 62.5 GiB fits few cards.

    This share is many times any card's cache. Less than a GiB is written so soon that the GPU
    would wait for the call's host code, which the server's time leaves out.
    """
    if chosen_gib is not None:
        return int(chosen_gib * GIB)
    if servers_gib is not None and servers_gib * GIB <= card_bytes * LARGEST_SHARE:
        return int(servers_gib * GIB)
    return max(int(card_bytes * CARD_SHARE), GIB)


def time_cold(
    function: Callable[[], Any], flush_bytes: int, evaluator: Evaluator = _USUAL
) -> tuple[Any, float]:
    """One sample: what `function` returns, and its microseconds on the GPU from a cold cache."""
    torch.cuda.synchronize()
    try:
        if flush_bytes:
            write = torch.randn if evaluator.flush_with == "randn" else torch.ones
            write(flush_bytes // 4, dtype=torch.float32, device="cuda")
    except torch.OutOfMemoryError as error:
        raise UsageError(
            f"the GPU has no room for a cache flush of {flush_bytes / GIB:.3g} GiB; "
            "choose a smaller one with --flush"
        ) from error
    if evaluator.clock == "host":
        torch.cuda.synchronize()
        started = time.perf_counter_ns()
        result = function()
        torch.cuda.synchronize()
        return result, (time.perf_counter_ns() - started) / 1e3
    # Nothing waits for the flush, so the call's host code runs while the GPU is still busy.
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    start.record()
    result = function()
    end.record()
    torch.cuda.synchronize()
    return result, round(start.elapsed_time(end) * 1e3, 4)


class GpuBackend(Backend):
    def __init__(self, workspace: Workspace, options: Options) -> None:
        if not torch.cuda.is_available():
            is_for_gpus = torch.version.cuda or torch.version.hip
            reason = "finds no GPU" if is_for_gpus else "is built for the CPU only"
            raise CannotJudgeError(
                f"the gpu back end needs a GPU, and torch {torch.__version__} {reason}"
            )
        self._workspace = workspace
        self._card = torch.cuda.get_device_properties(torch.cuda.current_device())
        self._flush_bytes = flush_bytes(
            self._card.total_memory, options.flush_gib, workspace.evaluator.flush_gib
        )
        self.patches = Patches()
        self._builds = RealBuilds(self.patches)
        self._stand_ins = str(workspace.root / STAND_INS)
        sys.path.append(self._stand_ins)  # last, so that a real module wins
        self._path = Path()
        self._kernel: Callable[[Any], Any]

    def machine(self) -> Machine:
        versions = {"flush": f"{self._flush_bytes / GIB:.3g} GiB"}
        if torch.version.hip:
            versions["rocm"] = torch.version.hip
            architecture = self._card.gcnArchName.partition(":")[0]  # less the feature flags
        else:
            versions["cuda"] = str(torch.version.cuda)
            architecture = f"sm_{self._card.major}{self._card.minor}"
        return Machine("gpu", "measured", self._card.name, versions, architecture)

    def load(self, path: Path, upload: Path | None = None) -> list[Finding]:
        self._path = path
        self._builds.begin(path)
        with self._guarded():
            self._kernel = import_kernel(path, upload)
        return []

    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        """Never timed: samples come from `time_calls`."""
        before = clone(data) if sanitize else None
        with self._guarded(), self._watching_stand_ins() as used:
            output = self._kernel(data)
        findings = self._modified_inputs(before, data) if sanitize else []
        return Call(output, findings=findings, outside=list(used), partial=bool(used))

    def time_calls(self, inputs: list[Any]) -> tuple[list[Any], float]:
        def row() -> list[Any]:
            return [self._kernel(data) for data in inputs]

        with self._guarded():
            outputs, time_us = time_cold(row, self._flush_bytes, self._workspace.evaluator)
        return outputs, time_us / len(inputs)

    def missing_here(self, error: BaseException) -> str | None:
        if isinstance(error, torch.OutOfMemoryError):
            return f"this GPU has no room, where the server's may: {describe_exception(error)}"
        return None

    def is_usable(self) -> bool:
        """A fault poisons the context: every later request to the driver repeats the error."""
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return False
        return True

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """Run a submission's code, and raise its faults and failed builds even if it hid them."""
        try:
            yield
            torch.cuda.synchronize()
        except RuntimeError as error:
            if self.is_usable():
                raise
            cause = str(error).strip().partition("\n")[0]
            raise GpuFault(f"the GPU faulted: {cause}", file=str(self._path)) from error
        finally:
            self._builds.raise_failure()

    @contextlib.contextmanager
    def _watching_stand_ins(self) -> Iterator[dict[str, None]]:
        """Collects the functions of stand-ins that are called, whose time is not the server's."""
        used: dict[str, None] = {}

        def is_stand_in(frame: FrameType | None) -> bool:
            return frame is not None and frame.f_code.co_filename.startswith(f"{self._stand_ins}/")

        def note(frame: FrameType, event: str, _: object) -> None:
            if event == "call" and is_stand_in(frame) and not is_stand_in(frame.f_back):
                name = frame.f_code.co_name
                if name not in ("<module>", "__getattr__"):
                    used[f"{frame.f_globals['__name__']}.{name}"] = None

        sys.setprofile(note)
        try:
            yield used
        finally:
            sys.setprofile(None)

    def _modified_inputs(self, before: Any, after: Any) -> list[Finding]:
        if not isinstance(after, tuple | list):
            before, after = [before], [after]
        names = dict(enumerate(self._workspace.input_names))
        return [
            Finding(
                "input-modified",
                "warning",
                f"the submission writes to its input {names.get(index, index)}",
                str(self._path),
                definition_line(),
                advice="Allocate the output. Timed calls reuse the same inputs.",
            )
            for index, (old, new) in enumerate(zip(before, after, strict=False))
            if index not in self._workspace.outputs
            and not all(map(same_bits, tensors_in(old), tensors_in(new)))
        ]
