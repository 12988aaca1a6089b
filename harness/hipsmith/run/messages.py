"""What passes between a session and its worker. No tensor does, so the session needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.results import CaseArgs, CaseResult, Finding
from hipsmith.results.record import KernelUsage
from hipsmith.run.options import Options
from hipsmith.run.outcome import Failure
from hipsmith.target import Target
from hipsmith.workspace import Workspace


@dataclass(frozen=True)
class Start:
    """The fork server's first request. It is answered, once torch is imported, with a `Machine`."""

    workspace: Workspace
    options: Options


@dataclass(frozen=True)
class Fork:
    """Asks the fork server for a worker, to which the requests below then go."""

    source: bytes  # of the submission that it is for
    options: Options


@dataclass(frozen=True)
class Prebuild:
    """Tells the guardian's other child of a file that a worker is about to import."""

    path: Path
    target: Target
    clang: Path | None


@dataclass(frozen=True)
class Check:
    """Judge the loaded submission on one case, and estimate its time if `timed`."""

    args: CaseArgs
    as_test: bool  # call it as the server's tests do
    as_benchmark: bool  # and again and again, as its benchmarks do
    timed: bool = False


@dataclass(frozen=True)
class Load:
    """Import the task and the submission."""

    path: Path
    upcoming: list[Check]
    for_timing: bool = False  # it has been checked, and nothing may watch it any more
    in_a_hurry: bool = False  # a kernel may run before its whole file is built, until `Confirm`


@dataclass(frozen=True)
class Confirm:
    """Finish the builds, and reply whether what has run in a hurry was their very code."""


@dataclass(frozen=True)
class Screen:
    """Set some of the submission's globals, and time one call of it without the sanitizer."""

    args: CaseArgs
    settings: dict[str, int]


@dataclass(frozen=True)
class Sample:
    """Measure one more turn on a case."""

    args: CaseArgs
    ranked: bool


@dataclass(frozen=True)
class Profile:
    """Measure each kernel of a call."""

    args: CaseArgs


@dataclass(frozen=True)
class Sanitize:
    """Have the GPU vendor's sanitizer watch these cases. It needs no `Load`."""

    path: Path
    cases: Sequence[CaseArgs]


@dataclass(frozen=True)
class Debug:
    """Call the loaded submission once, and reply with a snapshot of one line."""

    args: CaseArgs
    probe: Probe


@dataclass(frozen=True)
class Shapes:
    """Reply with the shapes of each case's input tensors. It needs no `Load`."""

    cases: Sequence[CaseArgs]


Request = Load | Confirm | Check | Screen | Sample | Profile | Sanitize | Debug | Shapes


@dataclass(frozen=True)
class Step:
    """Sent ahead of each piece of work, so that a crash or a hang is laid at the right door."""

    doing: str  # completes "while ..."
    is_submission: bool = False
    is_long: bool = False  # enough to be shown as progress


IMPORTING = Step("being imported", is_submission=True)
CALLING = Step("running custom_kernel", is_submission=True)


@dataclass
class Reply:
    """The answer to a request."""

    case: CaseResult = field(default_factory=lambda: CaseResult({}, None))
    findings: list[Finding] = field(default_factory=list)
    failure: Failure | None = None  # that ended the request early
    needs_restart: bool = False
    is_confirmed: bool = False
    server_build_seconds: float = 0.0
    compiled: list[KernelUsage] = field(default_factory=list)
    profile: Any = None
    snapshot: Snapshot | str | None = None  # or why the probe met nothing
    shapes: list[list[list[int]]] = field(default_factory=list)
