"""The one result record: what `eval`, `lint`, `bench`, `submit` and `import` all produce."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from msgspec import Meta

SCHEMA = 1

CaseArgs = dict[str, int | str | bool | tuple[int, ...]]
Figures = dict[str, dict[str, int | float | str]]  # by group, and then by name
Severity = Literal["error", "warning"]
Phase = Literal["test", "benchmark", "ranked"]
Pattern = Literal[
    "permuted", "scaled", "unread-input", "wrong-input", "region", "rounding", "zeros"
]
Timing = Literal["measured", "leaderboard", "estimated"]
Time = Annotated[float, Meta(ge=0, le=1e30)]  # µs; no sum or square of such values overflows

SCORE_NAMES = {"geom": "geometric mean", "mean": "mean", "last": "last case"}  # by `ranking_by`


def shape_of(args: CaseArgs) -> str:
    """A case as `--case` spells it. The seed is left out, since it does not change the work."""
    return ",".join(f"{name}={_spell(value)}" for name, value in args.items() if name != "seed")


def _spell(value: object) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, tuple) else str(value)


def shape_key(args: CaseArgs) -> str:
    """Equal for cases of one shape, in whichever order their keys come."""
    return shape_of(dict(sorted(args.items())))


def score(times: Sequence[float], ranking_by: str) -> float:
    """Fold the cases' times into one, as task.yml's `ranking_by` says."""
    if ranking_by == "last":
        return times[-1]
    return statistics.fmean(times) if ranking_by == "mean" else statistics.geometric_mean(times)


def range_of(
    time_us: float, margin_us: float | None, scenarios_us: Mapping[str, float]
) -> tuple[float, float] | None:
    """An estimate that states no margin has only the extremes of its scenarios."""
    if margin_us is not None:
        return max(time_us - margin_us, time_us / 2), time_us + margin_us
    times = [time_us, *scenarios_us.values()]
    return (min(times), max(times)) if scenarios_us else None


def score_margin(times: Sequence[float], margins: Sequence[float], ranking_by: str) -> float:
    """The model's errors on one file mostly have one sign, so they do not average out."""
    highs = [time + margin for time, margin in zip(times, margins, strict=True)]
    return max(score(highs, ranking_by) - score(times, ranking_by), 0.0)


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
    pattern: Pattern | None = None  # of a mismatch, where the evidence fits one

    def as_error(self) -> "Finding":
        return replace(self, severity="error")


@dataclass
class CaseResult:
    """One case's verdict and, where it was timed, its time."""

    args: CaseArgs
    passed: bool | None  # None: could not be judged, or was not reached
    phase: Phase = "benchmark"
    message: str = ""
    mean_us: Time | None = None

    # A measured or leaderboard time.
    err_us: Time | None = None  # standard error of the mean
    best_us: Time | None = None
    worst_us: Time | None = None
    samples_us: list[Time] = field(default_factory=list)
    contexts: int = 1  # of the GPU, over which the samples were spread, one after another
    resolution_us: Time | None = None  # the step to which a printed time was rounded

    # An estimate: the same case again with each unmeasured constant varied, by scenario name.
    scenarios_us: dict[str, Time] = field(default_factory=dict)

    kernels: list[str] = field(default_factory=list)  # launched, in order
    outside: list[str] = field(default_factory=list)  # work done by torch or a stand-in
    partial: bool = False  # the time leaves some of that work out
    margin_us: Time | None = None  # to either side of an estimate, for 90% of real times
    untested: list[str] = field(default_factory=list)  # what makes that margin wider than usual
    figures: Figures = field(default_factory=dict)  # of an estimate's call, for `diff --explain`
    autotuned: list[str] = field(default_factory=list)  # the configurations that the model picked
    relative_error: float | None = None  # of a passing output: |difference| / |expected|, as norms

    @property
    def range_us(self) -> tuple[float, float] | None:
        """Where the real time of an estimate is likely to lie."""
        if self.mean_us is None:
            return None
        return range_of(self.mean_us, self.margin_us, self.scenarios_us)


@dataclass(frozen=True)
class SassLine:
    """An instruction of an NVIDIA GPU, or a label."""

    address: int | None  # None for a label
    text: str
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class KernelUsage:
    """What a compiler says that a kernel needs. All but the registers are in bytes."""

    name: str
    registers: int  # for each thread
    spill_stores: int
    spill_loads: int
    stack: int  # for each thread
    shared: int  # less what a CUDA launch adds
    sass: tuple[SassLine, ...] = ()  # only for `profile --asm`


@dataclass(frozen=True)
class LogicCase:
    """A case of an NVIDIA board, as it went on the emulator."""

    args: CaseArgs
    clean: bool  # the output matched, and the sanitizer found no fault
    message: str = ""
    kernels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LogicRun:
    """The emulator's run of a file that is meant for an NVIDIA card. It is never a pass."""

    cases: list[LogicCase] = field(default_factory=list)  # those that ran
    stopped: str | None = None  # why no case ran, or no more
    unproven: str | None = None  # what the run cannot show
    found_fault: bool = False  # the record's findings say which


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
    backend: str | None = None  # "emu", "gpu", "compile" or "popcorn"
    timing: Timing | None = None
    device: str | None = None
    leaderboard: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    cases: list[CaseResult] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    cannot_judge: str | None = None  # what is missing here, if anything
    ranking_by: str = "geom"  # a key of SCORE_NAMES, as in task.yml
    batch: str | None = None  # shared by records whose samples were taken in turns
    host: str | None = None  # as ssh knows it, if another machine ran it

    # Given by the store.
    id: str | None = None
    created: str | None = None  # ISO 8601, UTC

    # From the server.
    mode: str | None = None  # "test", "benchmark", "leaderboard" or "profile"
    submission_id: int | None = None
    server_score_us: Time | None = None  # newer clients print this and no case
    secret_score_us: Time | None = None
    secret_passed: bool | None = None
    raw_output: str | None = None  # the file that holds what the client printed
    author: str | None = None  # whose file it is, if not the user's own

    # From the `compile` back end.
    compiled: list[KernelUsage] = field(default_factory=list)
    only_compiled: bool = False  # it was built without fault, for a GPU that is not here
    logic: LogicRun | None = None

    tolerance: dict[str, float] | None = None  # the task's `rtol` and `atol`

    def __post_init__(self) -> None:
        if self.ranking_by not in SCORE_NAMES:
            raise ValueError(f"ranking_by should be one of {', '.join(SCORE_NAMES)}")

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
    def scored_phase(self) -> Phase:
        """Ranked and plain times follow different protocols, so a score never mixes them."""
        ranked = self.mode == "leaderboard" or any(case.phase == "ranked" for case in self.cases)
        return "ranked" if ranked else "benchmark"

    @property
    def scored_cases(self) -> list[CaseResult]:
        phase = self.scored_phase
        return [case for case in self.cases if case.phase == phase]

    @property
    def timed_phases(self) -> list[Phase]:
        """The phases that gave any time, ranked first."""
        timed = {case.phase for case in self.cases if case.mean_us}
        order: list[Phase] = ["ranked", "benchmark"]
        return [
            each for each in order if each in timed or (each == "ranked" and self.server_score_us)
        ]

    @property
    def partial(self) -> bool:
        return any(case.partial for case in self.scored_cases)

    @property
    def geomean_us(self) -> float | None:
        if self.server_score_us is not None and self.ranking_by == "geom":
            return self.server_score_us
        return self._fold("geom")

    @property
    def score_us(self) -> float | None:
        """The figure that the leaderboard ranks by."""
        return self.server_score_us or self._fold(self.ranking_by)

    @property
    def range_us(self) -> tuple[float, float] | None:
        """Where the real score of an estimate is likely to lie."""
        cases, time = self.scored_cases, self._fold(self.ranking_by)
        if time is None:
            return None
        margins = [case.margin_us for case in cases if case.margin_us is not None]
        if len(margins) == len(cases):
            times = [case.mean_us or 0.0 for case in cases]
            return range_of(time, score_margin(times, margins, self.ranking_by), {})
        names = {name for case in cases for name in case.scenarios_us}
        return range_of(time, None, {n: self._fold(self.ranking_by, n) or time for n in names})

    def _fold(self, ranking_by: str, scenario: str | None = None) -> float | None:
        times = [
            case.scenarios_us.get(scenario, case.mean_us) if scenario else case.mean_us
            for case in self.scored_cases
        ]
        known = [time for time in times if time]
        # A mean over the cases that happened to pass would flatter a broken kernel.
        return score(known, ranking_by) if known and len(known) == len(times) else None
