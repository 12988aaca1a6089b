"""Refits the timing model to the real MI355X times in a workspace's history."""

import dataclasses
import statistics
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.results import CaseArgs, CaseResult, Record, Store, shape_of
from hipsmith.results.record import Timing, score, shape_key
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.target import MI355X
from hipsmith.timing.fit import Fit, Sample
from hipsmith.timing.model import Model
from hipsmith.workspace import Workspace

MOST_SOURCES = 16  # the newest; each is emulated in every round
_MOST_ROUNDS = 3
_WORTHWHILE = 0.005  # of mean error, for another round
_DEVICE = MI355X.name


@dataclass(frozen=True)
class RealTime:
    """Of one case; or the score of several, where the server gave no more."""

    record: str
    timing: Timing
    cases: list[CaseArgs]
    time_us: float

    @property
    def label(self) -> str:
        return shape_of(self.cases[0]) if len(self.cases) == 1 else "score"


@dataclass
class Subject:
    """One version of one submission."""

    name: str
    source: bytes
    times: dict[str, RealTime] = field(default_factory=dict)  # the newest of each shape


@dataclass(frozen=True)
class Row:
    submission: str
    real: RealTime
    before: Sample  # by the shipped constants
    after: Sample


@dataclass(frozen=True)
class Outcome:
    model: Model
    rows: list[Row]
    left_out_error: float | None  # None: there is too little to leave any out
    skipped: list[str]


def mean_error(errors: Iterable[float]) -> float:
    return statistics.fmean(map(abs, errors))


class Refit:
    def __init__(
        self, workspace: Workspace, options: Options, progress: Callable[[str], None]
    ) -> None:
        self._workspace, self._progress = workspace, progress
        self._options = dataclasses.replace(options, backend="emu", sanitize=False)
        self._skipped: list[str] = []

    def run(self) -> Outcome:
        """Each round fits near the last round's constants, and then estimates with the new ones."""
        subjects, model = self._gather(), Model()
        before = best = self._estimate(subjects, model) if subjects else {}
        if not before:
            raise UsageError("\n".join([self._nothing_to_fit(), *self._skipped]))
        usable = {sha256: subjects[sha256] for sha256, _ in before}
        for _ in range(_MOST_ROUNDS):
            candidate = Fit(model, [*best.values()]).model()
            if candidate.values == model.values:
                break
            samples = self._estimate(usable, candidate, wanted=before.keys())
            if samples.keys() != before.keys() or (gain := _error(best) - _error(samples)) <= 0:
                break
            model, best = candidate, samples
            if gain < _WORTHWHILE:
                break

        # With one submission, only its other shapes can stand for what is unseen.
        groups = [key[0] if len(usable) > 1 else key for key in best]
        left_out = None
        if len(groups) > 1:
            left_out = mean_error(Fit(model, [*best.values()]).left_out_errors(groups))
        rows = [
            Row(usable[sha256].name, usable[sha256].times[shape], before[sha256, shape], after)
            for (sha256, shape), after in best.items()
        ]
        return Outcome(model, rows, left_out, self._skipped)

    def _gather(self) -> dict[str, Subject]:
        store = Store(self._workspace.results_dir)
        history = store.history()
        self._skipped += history.skipped
        subjects: dict[str, Subject] = {}
        for entry in reversed(history.entries):
            if entry.timing not in ("measured", "leaderboard"):
                continue
            if _DEVICE not in (entry.device or "").upper():
                self._skip(entry.name, f"it ran on {entry.device or 'an unnamed GPU'}")
            elif entry.leaderboard not in (None, self._workspace.name):
                self._skip(entry.name, f"it is for the leaderboard {entry.leaderboard}")
            elif entry.sha256 is None or (source := store.source(entry.sha256)) is None:
                self._skip(entry.name, "its source is unknown; import it with --submission")
            elif entry.sha256 not in subjects and len(subjects) == MOST_SOURCES:
                self._skip(entry.name, f"only the newest {MOST_SOURCES} sources are used")
            elif times := self._times_of(store.load(entry)):
                subject = subjects.setdefault(entry.sha256, Subject(entry.name, source))
                subject.times = times | subject.times
        return subjects

    def _times_of(self, record: Record) -> dict[str, RealTime]:
        """A ranked time replaces the plain one of its shape, since it is the one that scores."""
        origin = record.id or "", record.timing or "measured"
        timed = sorted(record.cases, key=lambda case: case.phase == "ranked")
        times = {
            shape_key(case.args): RealTime(*origin, [case.args], case.mean_us)
            for case in timed
            if case.mean_us and case.passed is not False
        }
        if not times and record.server_score_us and self._workspace.benchmarks:
            times["score"] = RealTime(*origin, self._workspace.benchmarks, record.server_score_us)
        return times

    def _estimate(
        self,
        subjects: dict[str, Subject],
        model: Model,
        wanted: Iterable[tuple[str, str]] | None = None,
    ) -> dict[tuple[str, str], Sample]:
        options = dataclasses.replace(self._options, constants=model.changes)
        chosen = None if wanted is None else set(wanted)
        samples = {}
        session = Session(self._workspace, options, progress=self._progress)
        with session, tempfile.TemporaryDirectory() as folder:
            for sha256, subject in subjects.items():
                path = Path(folder, f"{sha256[:8]}.py")
                path.write_bytes(subject.source)
                times = {
                    shape: time
                    for shape, time in subject.times.items()
                    if chosen is None or (sha256, shape) in chosen
                }
                cases = {shape_key(args): args for time in times.values() for args in time.cases}
                (record,) = session.bench([path], [*cases.values()])
                results = dict(zip(cases, record.cases, strict=True))
                for shape, time in times.items():
                    estimates = [results[shape_key(args)] for args in time.cases]
                    if obstacle := _obstacle(record, estimates):
                        self._skip(subject.name, obstacle)
                    else:
                        samples[sha256, shape] = _sample(time, estimates, record.ranking_by)
        return samples

    def _skip(self, name: str, reason: str) -> None:
        if (message := f"{name}: {reason}") not in self._skipped:
            self._skipped.append(message)

    def _nothing_to_fit(self) -> str:
        return (
            f"the history has no usable time from an {_DEVICE}. `submit`, "
            "`import --submission` and `bench` on that GPU each store some"
        )


def _error(samples: dict[tuple[str, str], Sample]) -> float:
    return mean_error(each.error for each in samples.values())


def _obstacle(record: Record, estimates: Sequence[CaseResult]) -> str | None:
    for case in estimates:
        if case.passed is False:
            return f"it fails {shape_of(case.args)} on the emulator"
        if case.mean_us is None:
            return f"it has no estimate: {record.cannot_judge or 'it does not run on the emulator'}"
        if case.partial:
            return f"at {shape_of(case.args)} it leaves work to torch or a stand-in"
    return None


def _sample(time: RealTime, estimates: Sequence[CaseResult], ranking_by: str) -> Sample:
    scenarios = {
        name: score([case.scenarios_us[name] for case in estimates], ranking_by)
        for name in estimates[0].scenarios_us
    }
    estimate = score([case.mean_us or 0.0 for case in estimates], ranking_by)
    return Sample(time.time_us, estimate, scenarios)
