"""What passes between a session and its worker. No tensor does, so the session needs no torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.results import CaseArgs, CaseResult, Finding
from hipsmith.results.record import KernelUsage
from hipsmith.run.options import Options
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


class Draw(NamedTuple):
    """One set of a case's inputs. Each round has other values."""

    args: CaseArgs
    round: int = 0


@dataclass(frozen=True)
class Check:
    """Judge the loaded submission on one case, and estimate its time if `timed`."""

    args: CaseArgs
    timed: bool
    repeated: bool  # call it again and again as a benchmark does, and not once as a test does


@dataclass(frozen=True)
class Load:
    """Import the submission. The references for `upcoming` are fetched while it compiles."""

    path: Path
    upcoming: list[Check]


@dataclass(frozen=True)
class Sample:
    """Time one more call on the case that was checked last."""

    ranked: bool


@dataclass(frozen=True)
class Debug:
    """Call the loaded submission once, and reply with a snapshot of one line."""

    args: CaseArgs
    probe: Probe


Request = Load | Check | Sample | Debug


@dataclass(frozen=True)
class Step:
    """Sent ahead of each piece of work, so that a crash or a hang is laid at the right door."""

    doing: str  # completes "while ..."
    is_submission: bool


@dataclass
class Reply:
    """The answer to a request."""

    case: CaseResult
    findings: list[Finding] = field(default_factory=list)
    cannot_judge: str | None = None
    profile: Any = None
    compiled: list[KernelUsage] = field(default_factory=list)
    needs_restart: bool = False
    snapshot: Snapshot | str | None = None  # or why the probe met nothing
