"""What the judge needs from a back end. All of it runs inside the worker process."""

import functools
import inspect
import os
import sys
import traceback
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.host.sandbox.patches import Patches
from hipsmith.results.record import CaseArgs, Figures, Finding, KernelUsage, Timing
from hipsmith.run.card_profile import CardProfile
from hipsmith.run.options import Options

if TYPE_CHECKING:
    import torch

    from hipsmith.mismatch.perturbation import Emulator
    from hipsmith.mismatch.unread import ReadLines

# Gives a storage of so many bytes that holds a private copy of a file, or else anything.
Allocate = Callable[[int, Path | None], "torch.UntypedStorage"]


@dataclass(frozen=True)
class Machine:
    """What a record says about where it was made."""

    backend: str
    timing: Timing
    device: str
    versions: dict[str, str]  # the back end's own; the worker adds hipsmith, Python and torch
    architecture: str | None = None  # a GPU's instruction set, such as gfx950 or sm_90


@dataclass
class Call:
    """One call of `custom_kernel`."""

    output: Any
    completed: bool = True  # False: a kernel was stopped, so the output means nothing
    findings: list[Finding] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)  # launched, in order
    outside: list[str] = field(default_factory=list)  # work done by torch or a stand-in
    instructions: int = 0  # that were emulated
    autotuned: list[str] = field(default_factory=list)  # the configurations that were picked
    alternatives: Iterable[str] = ()  # each step puts other configurations in force, by name
    read: dict[str, "ReadLines"] = field(default_factory=dict)  # of the inputs, where known
    partial: bool = False  # a time would not be that of all the work in `outside`

    # Only of a timed call.
    time_us: float | None = None
    scenarios_us: dict[str, float] = field(default_factory=dict)
    margin_us: float | None = None
    untested: list[str] = field(default_factory=list)
    figures: Figures = field(default_factory=dict)
    profile: Any = None  # anything that pickles and holds no tensor; handed to the caller as is


class Backend(ABC):
    """Made as `Backend(workspace, options)`. A worker's serves one submission.

    Any method may raise `SubmissionError` or `CannotJudgeError`. The judge reports any other
    exception from `load` or `call` as the submission's own, at its line.
    """

    extend_time_limit: Callable[[], None] = staticmethod(lambda: None)  # the worker sets it

    options: Options  # a worker sets its own, where the fork server made the back end
    in_a_hurry = False  # see `Load`
    patches: Patches  # all that has been changed in this process

    @abstractmethod
    def machine(self) -> Machine:
        """Describe the device and the tools."""

    def preload(self, source: bytes) -> None:  # noqa: B027
        """In the fork server: import what this submission will need, for all later workers."""

    def task(self) -> AbstractContextManager[object]:
        """The context in which the task's `reference.py` is imported and called."""
        return nullcontext()

    def checking(self, output: Any) -> AbstractContextManager[object]:
        """The context in which the task checks this output."""
        return self.task()

    @abstractmethod
    def load(self, path: Path, upload: Path | None = None) -> list[Finding]:
        """Import the submission with `import_kernel`."""

    def confirm(self) -> bool:
        """See `Confirm`."""
        return True

    def begin_case(self, *, on_gpu: bool) -> Allocate | None:
        """Where a case's inputs get their memory, if not from torch."""
        return None

    @abstractmethod
    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        """Call the submission on `data`, and wait until its work is done.

        `data` is a private copy of the inputs. The same one may come again.
        """

    def time_calls(self, inputs: list[Any]) -> tuple[list[Any], float | None]:
        """Sample a row of calls: their outputs, and µs for each or None for another try."""
        raise CannotJudgeError("measuring needs a GPU")

    def profile(self, data: Any, args: CaseArgs) -> CardProfile:
        """Measure each kernel of a call. An estimate's profile comes with its `Call` instead."""
        raise CannotJudgeError("measuring needs a GPU")

    def run_sanitizer(self, path: Path, cases: Sequence[CaseArgs]) -> list[Finding]:
        """What a sanitizer finds that is a program of its own. It needs no `load`."""
        return []

    def device_state(self) -> Hashable | None:
        """What the submission keeps on the device between calls. None: that cannot be seen."""
        return None

    def compiled(self) -> list[KernelUsage]:
        """What the compiler says of the kernels so far, where that is all that can be known."""
        return []

    def server_build_seconds(self) -> float:
        """At least how long the builds so far would take the server, if they took less here."""
        return 0.0

    def missing_here(self, error: BaseException) -> str | None:
        """What this machine lacks and the server may have, if an exception says so."""
        return None

    def advice(self) -> str:
        """To append to any reason why the loaded file cannot be judged."""
        return ""

    def emulator(self) -> "Emulator | None":
        """What lets a wrong element be traced. A GPU has no such thing."""
        return None

    def debug(self, data: Any, probe: Probe) -> Snapshot | str:
        """Call the submission, and show one line's instructions or say why none was met."""
        raise CannotJudgeError("debug needs the emulator")

    def findings_so_far(self) -> list[Finding]:
        """After `load` or `call` has raised: what it had found by then, which may be the cause."""
        return []

    def is_usable(self) -> bool:
        """After a failure: can this process go on, or must a new worker take over?"""
        return True


class GpuFault(SubmissionError):
    kind = "gpu-fault"


class MissingKernelError(SubmissionError):
    kind = "rule"


def definition_line() -> int | None:
    """Where the submission that was imported last defines `custom_kernel`."""
    module = sys.modules["submission"]
    code = getattr(inspect.unwrap(module.custom_kernel), "__code__", None)
    is_own = code and module.__spec__ and code.co_filename == module.__spec__.origin
    return code.co_firstlineno if code and is_own else None


def import_kernel(path: Path, upload: Path | None = None) -> Callable[[Any], Any]:
    """Run the file as the module `submission`, as the server does, and find `custom_kernel`.

    Its `__file__` is the copy at `upload`, while its lines keep the name that the user knows.
    """
    # Not through importlib: its bytecode cache misses an edit of equal size within a second.
    module = sys.modules["submission"] = types.ModuleType("submission")
    module.__file__ = str(upload or path)
    module.__spec__ = ModuleSpec("submission", None, origin=str(path))
    _in_this_process(
        exec, compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module)
    )
    kernel: Callable[[Any], Any] | None = getattr(module, "custom_kernel", None)
    if not callable(kernel):
        raise MissingKernelError("defines no function custom_kernel", file=str(path))
    return functools.partial(_in_this_process, kernel)


def _in_this_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """A child that the submission forks ends where the call ends, and never joins the judge."""
    worker, status = os.getpid(), 1
    try:
        result, status = function(*arguments), 0
        return result
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
        raise
    except BaseException:
        if os.getpid() != worker:
            traceback.print_exc()
        raise
    finally:
        if os.getpid() != worker:
            os._exit(status)
