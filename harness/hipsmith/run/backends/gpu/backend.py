"""The `gpu` back end: torch's real `load_inline`, timed as the official evaluator does it.

ROCm builds of torch answer to the name `cuda` too, so one code path serves both makers.
"""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from hipsmith.errors import CannotJudgeError
from hipsmith.host import STAND_INS
from hipsmith.host.sandbox.patches import Patches
from hipsmith.results import CaseArgs, Finding
from hipsmith.run.backends.gpu import profiler, sanitizer
from hipsmith.run.backends.gpu.build import RealBuilds
from hipsmith.run.backends.gpu.guards import Guards
from hipsmith.run.backends.gpu.stopwatch import Stopwatch, flush_bytes
from hipsmith.run.backends.gpu.tools import Calls
from hipsmith.run.backends.interface import (
    Backend,
    Call,
    GpuFault,
    Machine,
    definition_line,
    import_kernel,
)
from hipsmith.run.card_profile import CardProfile
from hipsmith.run.options import Options
from hipsmith.run.outcome import describe_exception
from hipsmith.target import GIB
from hipsmith.tensors import clone, same_bits, tensors_in
from hipsmith.workspace import Workspace


class GpuBackend(Backend):
    def __init__(self, workspace: Workspace, options: Options) -> None:
        if not torch.cuda.is_available():
            is_for_gpus = torch.version.cuda or torch.version.hip
            reason = "finds no GPU" if is_for_gpus else "is built for the CPU only"
            raise CannotJudgeError(
                f"the gpu back end needs a GPU, and torch {torch.__version__} {reason}"
            )
        self._workspace, self.options = workspace, options
        self._environment = dict(os.environ)  # before a submission changes it
        self._card = torch.cuda.get_device_properties(torch.cuda.current_device())
        self._flush_bytes = flush_bytes(
            self._card.total_memory, options.flush_gib, workspace.evaluator.flush_gib
        )
        self._stopwatch = Stopwatch(self._flush_bytes, workspace.evaluator)
        self.patches = Patches()
        self._builds = RealBuilds(self.patches)
        Guards.hide_from_dynamo(self.patches)
        self._stand_ins = str(workspace.root / STAND_INS)
        sys.path.append(self._stand_ins)  # last, so that a real module wins
        self._path = Path()
        self._kernel: Callable[[Any], Any]
        self._guards: Guards | None = None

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
        self._guards = Guards(path) if self.options.sanitize else None
        with self._running():
            self._kernel = import_kernel(path, upload)
        return self._guards.findings() if self._guards else []

    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        """Never timed: samples come from `time_calls`."""
        before = clone(data) if sanitize else None
        if self._guards:
            named = zip(self._input_names(), _items(data), strict=False)
            self._guards.adopt([(f"input {n}", t) for n, item in named for t in tensors_in(item)])
        with self._running(), self._watching_stand_ins() as used:
            output = self._kernel(data)
        findings = self._modified_inputs(before, data) if sanitize else []
        findings += self._guards.findings() if self._guards else []
        return Call(output, findings=findings, outside=list(used), partial=bool(used))

    def time_calls(self, inputs: list[Any]) -> tuple[list[Any], float | None]:
        with self._running():
            outputs, time_us = self._stopwatch.time(lambda: [self._kernel(data) for data in inputs])
        return outputs, time_us and time_us / len(inputs)

    def profile(self, data: Any, args: CaseArgs) -> CardProfile:
        with self._running():
            tensors = tensors_in([data, self._kernel(data)])
            size = sum({each.data_ptr(): each.nbytes for each in tensors}.values())
            events = profiler.trace(functools.partial(self._kernel, data), self._stopwatch.time)
        launches = profiler.launches_in(events)
        kernels = profiler.kernel_times(launches, self._card)
        calls = Calls(self._workspace, self._path, [args], self._environment)
        no_counters = profiler.add_counters(kernels, launches, calls)
        return CardProfile(list(kernels.values()), size, profiler.memory_limit_gb_s(), no_counters)

    def run_sanitizer(self, path: Path, cases: Sequence[CaseArgs]) -> list[Finding]:
        calls = Calls(self._workspace, path, cases, self._environment)
        return [] if torch.version.hip else sanitizer.sanitize(calls)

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
    def _running(self) -> Iterator[None]:
        """Run a submission's code, and raise its faults and failed builds even if it hid them."""
        try:
            with self._guards or contextlib.nullcontext():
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

    def _input_names(self) -> Iterator[str]:
        names = self._workspace.input_names
        return itertools.chain(names, map(str, itertools.count(len(names))))

    def _modified_inputs(self, before: Any, after: Any) -> list[Finding]:
        inputs = zip(self._input_names(), _items(before), _items(after), strict=False)
        return [
            Finding(
                "input-modified",
                "warning",
                f"the submission writes to its input {name}",
                str(self._path),
                definition_line(),
                advice="Allocate the output. Timed calls reuse the same inputs.",
            )
            for index, (name, old, new) in enumerate(inputs)
            if index not in self._workspace.outputs
            and not all(map(same_bits, tensors_in(old), tensors_in(new)))
        ]


def _items(data: Any) -> Sequence[Any]:
    return data if isinstance(data, tuple | list) else [data]
