"""The one result record: what `eval`, `lint`, `bench`, `submit` and `import` all produce."""

import statistics
from dataclasses import dataclass, field
from typing import Literal

SCHEMA = 1

CaseArgs = dict[str, int | str | bool]
Severity = Literal["error", "warning"]
Phase = Literal["test", "benchmark", "ranked"]
Timing = Literal["measured", "leaderboard", "estimated"]


@dataclass(frozen=True)
class Finding:
    """One fault or doubt. `file` and `line` are in the file that the user edits."""

    kind: str
    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    advice: str | None = None
    kernel: str | None = None
    instruction: str | None = None
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lane: int | None = None
    count: int = 1  # repeats folded into this one; the place is that of the first


@dataclass
class CaseResult:
    """One case's verdict and, where it was timed, its time."""

    args: CaseArgs
    passed: bool | None  # None: could not be judged, or was not reached
    phase: Phase = "benchmark"
    message: str = ""
    mean_us: float | None = None

    # A measured or leaderboard time.
    err_us: float | None = None  # standard error of the mean
    best_us: float | None = None
    worst_us: float | None = None
    samples_us: list[float] = field(default_factory=list)
    resolution_us: float | None = None  # the step to which a printed time was rounded

    # An estimate: the same case again with each unmeasured constant varied, by scenario name.
    scenarios_us: dict[str, float] = field(default_factory=dict)

    kernels: list[str] = field(default_factory=list)  # launched, in order
    outside: list[str] = field(default_factory=list)  # work done by torch or a stand-in
    partial: bool = False  # the time leaves that work out


@dataclass(frozen=True)
class Source:
    """The submission that a record is about."""

    name: str
    path: str | None = None
    sha256: str | None = None


@dataclass
class Record:
    """One run of one submission."""

    submission: Source
    backend: str | None = None  # "emu", "gpu" or "popcorn"
    timing: Timing | None = None
    device: str | None = None
    leaderboard: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    cases: list[CaseResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    cannot_judge: str | None = None  # what is missing here, if anything

    @property
    def failed(self) -> bool:
        return any(case.passed is False for case in self.cases) or any(
            finding.severity == "error" for finding in self.findings
        )

    @property
    def passed(self) -> bool:
        judged = self.cannot_judge is None and all(case.passed for case in self.cases)
        return judged and not self.failed

    @property
    def exit_code(self) -> int:
        return 0 if self.passed else 1 if self.failed else 3

    @property
    def geomean_us(self) -> float | None:
        times = [case.mean_us for case in self.cases if case.mean_us is not None]
        return statistics.geometric_mean(times) if times else None
