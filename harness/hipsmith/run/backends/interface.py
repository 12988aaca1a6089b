"""What the worker needs from the emulator or a GPU. All of it runs inside the worker process."""

import inspect
import sys
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.results.record import Finding, Timing
from hipsmith.run.options import Options

if TYPE_CHECKING:
    from hipsmith.mismatch.tracer import Emulator
    from hipsmith.run.worker.fixture import Allocate, Fixture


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

    # Only of a timed call.
    time_us: float | None = None
    partial: bool = False  # the time leaves out some of the work in `outside`
    scenarios_us: dict[str, float] = field(default_factory=dict)
    margin_us: float | None = None
    profile: Any = None  # anything that pickles and holds no tensor; handed to the caller as is


class Backend(ABC):
    """Made as `Backend(workspace, options)`. A worker's serves one submission.

    Any method may raise `SubmissionError` or `CannotJudgeError`. The worker reports any other
    exception from `load` or `call` as the submission's own, at its line.
    """

    extend_time_limit: Callable[[], None] = staticmethod(lambda: None)  # the worker sets it

    options: Options  # a worker sets its own, where the fork server made the back end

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

    def begin_case(self, fixture: "Fixture") -> "Allocate | None":
        """Where the copies of a case's inputs get their memory, if not from torch."""
        return None

    @abstractmethod
    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        """Call the submission on `data`, and wait until its work is done.

        `data` is a private copy of the inputs. The same one may come again.
        """

    def time_calls(self, inputs: list[Any]) -> tuple[list[Any], float]:
        """One sample of a row of calls: their outputs, and the microseconds for each."""
        raise CannotJudgeError("timing a row of calls needs a GPU")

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
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    kernel: Callable[[Any], Any] | None = getattr(module, "custom_kernel", None)
    if not callable(kernel):
        raise MissingKernelError("defines no function custom_kernel", file=str(path))
    return kernel
