"""The real times in a workspace's history, each with a recording of the calls that it timed."""

import dataclasses
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.results import CaseArgs, CaseResult, Record, Store, shape_of
from hipsmith.results.record import Timing, shape_key
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.timing.native import GPU
from hipsmith.timing.recording import Recording
from hipsmith.workspace import Workspace

MOST_SOURCES = 64  # the newest
OWN = "yours"  # the author of a record that names none


@dataclass(frozen=True)
class RealTime:
    """Of one case; or the score of several, where the server gave no more."""

    record: str
    timing: Timing
    cases: list[CaseArgs]
    time_us: float
    is_ranked: bool  # each call got new tensors. A plain benchmark passes the same ones again

    @property
    def label(self) -> str:
        return shape_of(self.cases[0]) if len(self.cases) == 1 else "score"


@dataclass
class TimedFile:
    """One version of one submission."""

    name: str
    author: str
    sha256: str
    source: bytes
    times: dict[str, RealTime] = field(default_factory=dict)  # the newest of each shape


@dataclass(frozen=True)
class Observation:
    file: TimedFile
    real: RealTime
    recordings: list[Recording]  # one for each of its cases
    problem: str  # the leaderboard's name
    ranking_by: str


class RealTimes:
    def __init__(
        self, workspace: Workspace, options: Options, progress: Callable[[str], None]
    ) -> None:
        self._workspace, self._progress = workspace, progress
        self._options = dataclasses.replace(
            options, backend="emu", sanitize=False, scenarios=False, recording=True
        )
        self.skipped: list[str] = []

    def observe(self) -> list[Observation]:
        """Emulates each source once."""
        files, observations = self._gather(), []
        for is_ranked in (False, True):
            options = dataclasses.replace(self._options, same_tensors=not is_ranked)
            with Session(self._workspace, options, progress=self._progress) as session:
                for file in files:
                    if times := [t for t in file.times.values() if t.is_ranked == is_ranked]:
                        observations += self._record(file, times, session)
        return observations

    def _gather(self) -> list[TimedFile]:
        store = Store(self._workspace.results_dir)
        history = store.history()
        self.skipped += history.skipped
        files: dict[str, TimedFile] = {}
        for entry in reversed(history.entries):
            if entry.timing not in ("measured", "leaderboard"):
                continue
            if GPU.name not in (entry.device or "").upper():
                self._skip(entry.name, f"it ran on {entry.device or 'an unnamed GPU'}")
            elif entry.leaderboard not in (None, self._workspace.name):
                self._skip(entry.name, f"it is for the leaderboard {entry.leaderboard}")
            elif entry.sha256 is None or (source := store.source(entry.sha256)) is None:
                self._skip(entry.name, "its source is unknown; import it with --submission")
            elif entry.sha256 not in files and len(files) == MOST_SOURCES:
                self._skip(entry.name, f"only the newest {MOST_SOURCES} sources are used")
            elif times := self._times_of(record := store.load(entry)):
                new = TimedFile(entry.name, record.author or OWN, entry.sha256, source)
                file = files.setdefault(entry.sha256, new)
                file.times = times | file.times
        return list(files.values())

    def _times_of(self, record: Record) -> dict[str, RealTime]:
        """A ranked time replaces the plain one of its shape, since it is the one that scores."""
        origin = record.id or "", record.timing or "measured"
        timed = sorted(record.cases, key=lambda case: case.phase == "ranked")
        times = {
            shape_key(case.args): RealTime(
                *origin, [case.args], case.mean_us, case.phase == "ranked"
            )
            for case in timed
            if case.mean_us and case.passed is not False
        }
        if not times and record.server_score_us and self._workspace.benchmarks:
            times["score"] = RealTime(
                *origin, self._workspace.benchmarks, record.server_score_us, True
            )
        return times

    def _record(
        self, file: TimedFile, times: list[RealTime], session: Session
    ) -> list[Observation]:
        cases = {shape_key(args): args for time in times for args in time.cases}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, re.sub(r"\W", "_", file.name)[:64] + ".py")
            path.write_bytes(file.source)
            (record,) = session.bench([path], [*cases.values()])
        results = dict(zip(cases, record.cases, strict=True))
        recordings = dict(zip(cases, session.profiles, strict=False))  # it may have stopped early
        observations = []
        for time in times:
            shapes = [shape_key(args) for args in time.cases]
            if obstacle := _obstacle(record, [results[shape] for shape in shapes]):
                self._skip(file.name, obstacle)
            else:
                calls = [recordings[shape] for shape in shapes]
                problem = self._workspace.name, self._workspace.ranking_by
                observations.append(Observation(file, time, calls, *problem))
        return observations

    def _skip(self, name: str, reason: str) -> None:
        if (message := f"{name}: {reason}") not in self.skipped:
            self.skipped.append(message)


def _obstacle(record: Record, estimates: Sequence[CaseResult]) -> str | None:
    for case in estimates:
        if case.passed is False:
            return f"it fails {shape_of(case.args)} on the emulator"
        if case.mean_us is None:
            return f"it has no estimate: {record.cannot_judge or 'it does not run on the emulator'}"
        if case.partial:
            return f"at {shape_of(case.args)} its estimate is partial"
    return None
