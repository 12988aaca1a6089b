"""One submission's way through its cases, and the record that comes of it."""

import hashlib
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.errors import CannotJudgeError, SubmissionError, UsageError
from hipsmith.files import read_bytes
from hipsmith.results import CaseArgs, CaseResult, Finding, Record, Source, shape_of
from hipsmith.results.record import Phase, Timing
from hipsmith.run.backends.interface import Machine
from hipsmith.run.capabilities import BACKENDS, Capabilities
from hipsmith.run.findings import Findings
from hipsmith.run.messages import (
    Check,
    Confirm,
    Debug,
    Load,
    Profile,
    Reply,
    Request,
    Sample,
    Sanitize,
    Screen,
)
from hipsmith.run.outcome import Failure, Outcome, WorkerStopped, classify
from hipsmith.run.process.client import ForkServer
from hipsmith.workspace import Workspace
from hipsmith.workspace.cases import size_of

SOURCE_LIMIT = 16 * 2**20
SANITIZED_CASES = 3
MOST_TIMEOUTS = 2  # after these, the other cases are not waited for


class Trial:
    """Outlives its workers: after a crash, the next case gets a new one."""

    def __init__(
        self, workspace: Workspace, path: Path, cases: list[CaseResult], *, strict: bool = False
    ) -> None:
        self.path = path.absolute()
        self.source = read_bytes(path, limit=SOURCE_LIMIT)
        self.backend: Capabilities | None = None  # None: there is none that can take the file
        self.findings = Findings(workspace.root, strict=strict)
        self.profiles: list[Any] = []  # one for each case, or None
        self.in_a_hurry = False  # until `confirm`
        # The server calls a test once. With no benchmark to go by, tests stand in for them.
        has_benchmarks = any(case.phase != "test" for case in cases)
        self._called_once = workspace.tests if has_benchmarks else []
        self._left_out: list[CaseArgs] = []
        self._find_server: Callable[[], ForkServer] | None = None  # None: nothing more can run
        self._worker: tuple[ForkServer, Connection] | None = None
        self._phase: Phase | None = None  # of the cases that this worker serves
        self._timeouts = 0
        self._timing: Timing | None = None
        self.record = Record(
            Source(path.stem, workspace.relative(path), hashlib.sha256(self.source).hexdigest()),
            leaderboard=workspace.name,
            ranking_by=workspace.ranking_by,
            tolerance=dict(vars(workspace.tolerance)) if workspace.tolerance else None,
            cases=cases,
        )

    @property
    def text(self) -> str:
        return self.source.decode(errors="replace")

    @property
    def only_compiles(self) -> bool:
        return self.backend is not None and not self.backend.runs_kernels

    def assign(self, machine: Machine, find_server: Callable[[], ForkServer]) -> None:
        record, self.backend = self.record, BACKENDS[machine.backend]
        record.backend, record.device = machine.backend, machine.device
        record.versions = dict(machine.versions)
        self._timing, self._find_server = machine.timing, find_server

    def leave_out(self, cases: list[CaseArgs], reason: Finding) -> None:
        """They stay in the record without a verdict, so the run has no pass and no score."""
        self._left_out = cases
        self.findings.add([reason])
        self.cannot_judge(f"the memory for {' and '.join(dict.fromkeys(map(shape_of, cases)))}")

    def cannot_judge(self, missing: str | None) -> None:
        self.record.cannot_judge = self.record.cannot_judge or missing

    def load(self, phase: Phase | None = None) -> bool:
        """Import the submission in a fresh worker, unless one holds it. Can it be called?

        As on the server, the tests and the benchmarks have a process each.
        """
        cases = self.record.cases
        pending = [
            case for case in cases if case.passed is None and case.args not in self._left_out
        ]
        phase = phase or self._phase or next((case.phase for case in pending), None)
        if self._find_server is None or phase is None:
            return False
        if self._worker is None or self._worker[1].closed or phase != self._phase:
            upcoming = [self._check_of(case) for case in pending if case.phase == phase]
            self._load(phase, Load(self.path, upcoming, in_a_hurry=self.in_a_hurry))
        return self._find_server is not None

    def load_for_timing(self) -> None:
        """Import the checked submission again, in a fresh worker and so a fresh GPU context."""
        if case := next((each for each in self.record.cases if each.passed), None):
            self._load(case.phase, Load(self.path, [], for_timing=True))

    def _load(self, phase: Phase, request: Load) -> None:
        if not self._fork(phase) or self._ask(request).failure:
            self._find_server = None
        elif read_bytes(self.path, limit=SOURCE_LIMIT) != self.source:
            self.cannot_judge(f"{self.path.name} changed during the run")
            self._find_server = None

    def _fork(self, phase: Phase) -> bool:
        if self._find_server is None:
            return False
        server, self._phase = self._find_server(), phase
        try:
            self._worker = server, server.fork(self.source, phase)
        except WorkerStopped as stop:
            self.cannot_judge(classify(stop, self.path).message)
            return False
        return True

    def check(self, case: CaseResult, *, timed: bool) -> None:
        """Fill in `case`, unless the submission cannot run any more."""
        if case.args in self._left_out or not self.load(case.phase):
            self.profiles.append(None)
            return
        reply = self._ask(self._check_of(case, timed=timed))
        vars(case).update(vars(reply.case), args=case.args, phase=case.phase)
        self.profiles.append(reply.profile)
        kinds = ", ".join(sorted({f.kind for f in reply.findings if self.findings.forbids(f)}))
        if case.passed and kinds:
            case.passed, case.mean_us, case.scenarios_us = False, None, {}
            case.message = f"the output matches, but --strict allows no warning; see: {kinds}"

    def confirm(self) -> bool:
        """End the hurry. If this is False, what has been found so far does not count."""
        self.in_a_hurry = False
        if self._worker is None:
            return True
        return not self._worker[1].closed and self._ask(Confirm()).is_confirmed

    def screen(self, case: CaseResult, settings: dict[str, int]) -> float | None:
        return self._ask(Screen(case.args, settings)).case.mean_us if self.load() else None

    def sample(self, case: CaseResult, *, ranked: bool) -> float | None:
        """One more time for a case that has passed, or None if it can have none."""
        if case.passed and self._worker and self._worker[1].closed:  # by another case's fault
            self.load_for_timing()
        if not case.passed or self._find_server is None:
            return None
        if case.partial:
            names = ", ".join(case.outside)
            self.cannot_judge(f"the real {names}, since a stand-in's time is not the server's")
            return None
        result = self._ask(Sample(case.args, ranked)).case
        if not result.passed:
            case.passed, case.message = result.passed, result.message
            return None
        return result.mean_us

    def profile(self) -> None:
        """Measure the kernels of each case that has a time."""
        self.load_for_timing()
        self.profiles = [
            self._ask(Profile(case.args)).profile if case.mean_us and self._find_server else None
            for case in self.record.cases
        ]

    def run_sanitizer(self) -> None:
        """On the smallest cases that got a verdict, since it slows a kernel a hundredfold."""
        judged = [case.args for case in self.record.cases if case.passed is not None]
        if judged and not self._timeouts and self._fork("test"):
            self._ask(Sanitize(self.path, sorted(judged, key=size_of)[:SANITIZED_CASES]))

    def debug(self, args: CaseArgs, probe: Probe) -> Snapshot:
        answer = self._ask(Debug(args, probe)).snapshot if self.load() else None
        if isinstance(answer, Snapshot):
            return answer
        if answer or self.record.cannot_judge:
            raise UsageError(answer) if answer else CannotJudgeError(str(self.record.cannot_judge))
        error = next(each for each in self.findings if each.severity == "error")
        failure = SubmissionError(error.message, file=error.file, line=error.line)
        failure.kind = error.kind
        raise failure

    def finish(self) -> Record:
        record = self.record
        record.findings = list(self.findings)
        if any(case.mean_us is not None for case in record.cases):
            record.timing = self._timing
        if self.only_compiles and not (record.failed or record.cannot_judge):
            done = "compiled, not run" if record.compiled else "nothing to compile, and not run"
            done += " on a card" if record.logic and record.logic.cases else ""
            record.cannot_judge = f"{done}: only a real {record.device} can check its results"
            record.only_compiled = True
        return record

    def _check_of(self, case: CaseResult, *, timed: bool = False) -> Check:
        is_test = case.phase == "test"
        return Check(case.args, is_test, not is_test or case.args not in self._called_once, timed)

    def _ask(self, request: Request) -> Reply:
        assert self._worker is not None
        server, channel = self._worker
        try:
            reply = server.ask(channel, request)
        except WorkerStopped as stop:
            reply = Reply(failure=classify(stop, self.path))
        self.findings.add(reply.findings)
        self.record.compiled = list(dict.fromkeys(self.record.compiled + reply.compiled))
        if reply.failure:
            self._fail(reply.case, reply.failure)
        self.cannot_judge(server.limits.doubt(reply.server_build_seconds))
        return reply

    def _fail(self, case: CaseResult, failure: Failure) -> None:
        if failure.finding is None:
            case.passed, case.message = None, ""
            self.cannot_judge(failure.message)
        else:
            case.passed, case.message = False, failure.message
            # A syntax error or a missing custom_kernel is no news if lint has reported it.
            errors = {each.kind for each in self.findings if each.severity == "error"}
            if failure.outcome is not Outcome.REFUSED or failure.finding.kind not in errors:
                self.findings.add([failure.finding])
        self._timeouts += failure.outcome in (Outcome.TIMED_OUT, Outcome.TOO_SLOW_HERE)
        if self._timeouts >= MOST_TIMEOUTS:
            self._find_server = None
