"""One submission's way through its cases, and the record that comes of it."""

import dataclasses
import hashlib
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.errors import CannotJudgeError, SubmissionError, UsageError
from hipsmith.files import read_bytes
from hipsmith.results import CaseArgs, CaseResult, Finding, Record, Source
from hipsmith.results.record import COMPILED, NOTHING_TO_COMPILE, Phase, Timing
from hipsmith.run.backends.interface import Machine
from hipsmith.run.messages import Check, Debug, Load, Reply, Request, Sample
from hipsmith.run.process.workers import ForkServer, WorkerStopped
from hipsmith.run.worker.blame import is_in_torch_on_cpu, line_in_trace
from hipsmith.workspace import Workspace

SOURCE_LIMIT = 16 * 2**20
MOST_TIMEOUTS = 2  # after these, the other cases are not waited for
TIMEOUT = "timeout"


class Trial:
    """Outlives its workers: after a crash, the next case gets a new one."""

    def __init__(
        self, workspace: Workspace, path: Path, cases: list[CaseResult], *, strict: bool = False
    ) -> None:
        self.path = path.absolute()
        self.source = read_bytes(path, limit=SOURCE_LIMIT)
        self.profiles: list[Any] = []
        self._root, self._strict = workspace.root, strict
        # The server calls a test once. With no benchmark to go by, tests stand in for them.
        has_benchmarks = any(case.phase != "test" for case in cases)
        self._called_once = workspace.tests if has_benchmarks else []
        self._find_server: Callable[[], ForkServer] | None = None  # None: nothing more can run
        self._worker: tuple[ForkServer, Connection] | None = None
        self._phase: Phase | None = None  # of the cases that this worker serves
        self._timeouts = 0
        self._timing: Timing | None = None
        self.record = Record(
            Source(path.stem, workspace.relative(path), hashlib.sha256(self.source).hexdigest()),
            leaderboard=workspace.name,
            ranking_by=workspace.ranking_by,
            cases=cases,
        )

    def assign(self, machine: Machine, find_server: Callable[[], ForkServer]) -> None:
        record = self.record
        record.backend, record.device = machine.backend, machine.device
        record.versions = dict(machine.versions)
        self._timing, self._find_server = machine.timing, find_server

    def leave_out(self, cases: list[CaseArgs], reason: Finding) -> None:
        record = self.record
        record.cases[:] = [case for case in record.cases if case.args not in cases]
        self.add([reason])
        if not record.cases:
            record.cannot_judge, self._find_server = "the memory for any of the cases", None

    def add(self, findings: list[Finding]) -> None:
        """Fold a fault that several cases share into one finding."""
        kept = self.record.findings
        for finding in findings:
            if self._forbids(finding):
                finding = finding.as_error()
            if finding.file:  # a rendered file names its templates from the workspace's root
                finding = dataclasses.replace(finding, file=str(self._root / finding.file))
            twins = (index for index, each in enumerate(kept) if _place(each) == _place(finding))
            if (index := next(twins, None)) is None:
                kept.append(finding)
            elif finding.workgroup is not None:
                count = kept[index].count + finding.count
                kept[index] = dataclasses.replace(kept[index], count=count)
        # An error makes the warning at its place needless, as when an over-read's value is used.
        errors = {_place(each) for each in kept if each.severity == "error"}
        kept[:] = [f for f in kept if f.severity == "error" or _place(f.as_error()) not in errors]

    def load(self, phase: Phase | None = None) -> bool:
        """Import the submission in a fresh worker, unless one holds it. Can it be called?

        As on the server, the tests and the benchmarks have a process each.
        """
        pending = [case for case in self.record.cases if case.passed is None]
        phase = phase or self._phase or next((case.phase for case in pending), None)
        if self._find_server is None:
            return False
        if self._worker is None or self._worker[1].closed or phase != self._phase:
            server, self._phase = self._find_server(), phase
            upcoming = [
                self._check_of(case, timed=False) for case in pending if case.phase == phase
            ]
            try:
                self._worker = server, server.fork(self.source)
            except WorkerStopped as stop:
                self.record.cannot_judge, self._find_server = f"the worker {stop}", None
                return False
            if not self._ask(Load(self.path, upcoming)).case.passed:
                self._find_server = None
            elif read_bytes(self.path, limit=SOURCE_LIMIT) != self.source:
                self.record.cannot_judge = f"{self.path.name} changed during the run"
                self._find_server = None
        return self._find_server is not None

    def check(self, case: CaseResult, *, timed: bool) -> None:
        """Fill in `case`, unless the submission cannot run any more."""
        if self.load(case.phase):
            reply = self._ask(self._check_of(case, timed=timed))
            vars(case).update(vars(reply.case), args=case.args, phase=case.phase)
            self.profiles.append(reply.profile)
            kinds = ", ".join(sorted({each.kind for each in reply.findings if self._forbids(each)}))
            if case.passed and kinds:
                case.passed, case.mean_us, case.scenarios_us = False, None, {}
                case.message = f"the output matches, but --strict allows no warning; see: {kinds}"

    def sample(self, case: CaseResult, *, ranked: bool) -> float | None:
        """One more time for the case that was checked last, or None if it has failed."""
        if not case.passed or self._worker is None:
            return None
        result = self._ask(Sample(ranked)).case
        if not result.passed:
            case.passed, case.message = result.passed, result.message
            return None
        return result.mean_us

    def debug(self, args: CaseArgs, probe: Probe) -> Snapshot:
        answer = self._ask(Debug(args, probe)).snapshot if self.load() else None
        if isinstance(answer, Snapshot):
            return answer
        if answer or self.record.cannot_judge:
            raise UsageError(answer) if answer else CannotJudgeError(str(self.record.cannot_judge))
        error = next(each for each in self.record.findings if each.severity == "error")
        failure = SubmissionError(error.message, file=error.file, line=error.line)
        failure.kind = error.kind
        raise failure

    def finish(self) -> Record:
        if any(case.mean_us is not None for case in self.record.cases):
            self.record.timing = self._timing
        if self.record.backend == "compile" and not (
            self.record.failed or self.record.cannot_judge
        ):
            outcome = COMPILED if self.record.compiled else NOTHING_TO_COMPILE
            self.record.cannot_judge = (
                f"{outcome}: only a real {self.record.device} can check its results"
            )
        return self.record

    def _forbids(self, finding: Finding) -> bool:
        """A warning about this machine is no fault of the file's, however strict the run."""
        return self._strict and finding.kind != "environment"

    def _check_of(self, case: CaseResult, *, timed: bool) -> Check:
        return Check(case.args, timed, case.phase != "test" or case.args not in self._called_once)

    def _ask(self, request: Request) -> Reply:
        assert self._worker is not None
        server, channel = self._worker
        try:
            reply = server.ask(channel, request)
        except WorkerStopped as stop:
            reply = self._reply_for(stop)
        # A syntax error or a missing custom_kernel is no news if lint has reported it.
        is_linted = any(_breaks_rule(finding) for finding in self.record.findings)
        self.add([each for each in reply.findings if not (is_linted and _breaks_rule(each))])
        self.record.cannot_judge = self.record.cannot_judge or reply.cannot_judge
        self.record.compiled = list(dict.fromkeys(self.record.compiled + reply.compiled))
        self._timeouts += any(finding.kind == TIMEOUT for finding in reply.findings)
        if self._timeouts >= MOST_TIMEOUTS:
            self._find_server = None
        return reply

    def _reply_for(self, stop: WorkerStopped) -> Reply:
        no_args: CaseArgs = {}
        if stop.kind is None:
            return Reply(CaseResult(no_args, None), cannot_judge=f"the worker {stop}")
        if stop.kind == TIMEOUT and is_in_torch_on_cpu(stop.trace, self.path):
            cause = f"a GPU for torch's work, which on this CPU {stop}; a larger --timeout may do"
            self._find_server = None
            return Reply(CaseResult(no_args, None), cannot_judge=cause)
        finding = Finding(
            stop.kind,
            "error",
            f"the submission {stop}",
            str(self.path),
            line_in_trace(stop.trace, self.path),
            advice="Look for an endless loop, or raise --timeout."
            if stop.kind == TIMEOUT
            else None,
        )
        return Reply(CaseResult(no_args, False, message=finding.message), [finding])


def _breaks_rule(finding: Finding) -> bool:
    return (finding.kind, finding.severity) == ("rule", "error")


def _place(finding: Finding) -> tuple[object, ...]:
    """What makes two findings one. A kernel's fault has other addresses in every case."""
    detail = finding.message if finding.workgroup is None else None
    return finding.kind, finding.severity, finding.file, finding.line, detail
