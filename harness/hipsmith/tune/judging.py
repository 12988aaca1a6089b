"""Screening and judging candidates, wherever that happens: in this process or on a Dask worker."""

import json
import shutil
import threading
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from hipsmith.files import write_atomically
from hipsmith.results import Record
from hipsmith.results.record import Timing
from hipsmith.run.capabilities import BACKENDS, EMU
from hipsmith.run.options import Options
from hipsmith.run.outcome import Outcome, outcome_of
from hipsmith.run.process.pool import Pool
from hipsmith.run.session import Session
from hipsmith.toolchain.cache import scratch_folder
from hipsmith.tune.study import Status
from hipsmith.workspace import CaseArgs, Workspace

CANDIDATE = "candidate.py"
CHOICE = "hipsmith_candidate"  # the global that says which of a batch's candidates a call runs
MESSAGE_LENGTH = 500
_NO_FLAG = ("rule", "environment")  # warnings about the file or the machine, not the kernel
_STATUSES: dict[Outcome, Status] = {
    Outcome.COMPILE_FAILED: "uncompilable",
    Outcome.TIMED_OUT: "unjudged",  # a busy machine may be the cause, so it is tried again
    Outcome.CANNOT_JUDGE: "unjudged",
}


@dataclass(frozen=True)
class Job:
    """What all the work of one run of `tune` has in common."""

    run: str  # names the search, whose jobs share warm workers
    root: Path | None  # the workspace; None on a machine that has only `task_files`
    task_files: dict[str, bytes]
    options: Options


@dataclass(frozen=True)
class Verdict:
    status: Status
    time_us: float | None = None
    err_us: float | None = None
    message: str = ""
    timing: Timing | None = None
    conditions: str = ""  # the back end, the device and the versions
    outside: str = ""  # if the time is partial, the work of torch and the stand-ins
    screened_us: float | None = None


class _Workplace:
    """What one search has in this process: a folder for its candidates, and warm fork servers."""

    def __init__(self, job: Job) -> None:
        self.folder, self.pool = scratch_folder(), Pool()
        for name, data in job.task_files.items():
            write_atomically(self.folder / name, data)
        workspace = Workspace.find(job.root or self.folder)
        # No parameter changes what KernelGuard thinks of a file.
        self.workspace = replace(workspace, rules=replace(workspace.rules, kernelguard=None))

    def write(self, submission: str) -> Path:
        write_atomically(path := self.folder / str(threading.get_ident()) / CANDIDATE, submission)
        return path

    def session(self, options: Options) -> Session:
        return Session(self.workspace, options, pool=self.pool)


_workplaces: dict[str, _Workplace] = {}
_lock = threading.Lock()


def screen(job: Job, batch: str, cases: list[CaseArgs]) -> list[float | None] | None:
    """A time for each candidate whose output is right, or None if the batch does not build."""
    place, calls = _workplace(job), [(case, {CHOICE: at}) for at, case in enumerate(cases)]
    with place.session(job.options) as session:
        return session.screen(place.write(batch), calls)


def judge(job: Job, submission: str, case: CaseArgs, emulate_too: bool) -> Verdict:
    """A GPU has no sanitizer, so with `emulate_too` the emulator checks what a GPU has timed."""
    place = _workplace(job)
    path = place.write(submission)
    with place.session(job.options) as session:
        (record,) = session.bench([path], [case])
    verdict = _verdict(record)
    if verdict.time_us and emulate_too and not BACKENDS[str(record.backend)].emulates:
        with place.session(replace(job.options, backend=EMU.name, host=None)) as session:
            if fault := _fault(session.evaluate(path, [case])):
                time = verdict.time_us if fault[0] == "flagged" else None
                return replace(verdict, status=fault[0], message=fault[1], time_us=time)
    return verdict


def start(job: Job, count: int) -> None:
    """Have so many fork servers import torch at once, ahead of the first candidate."""
    with ExitStack() as sessions:
        for _ in range(count):
            sessions.enter_context(_workplace(job).session(job.options))


def release(run: str) -> None:
    """End the fork servers that this process keeps for a search."""
    if place := _workplaces.pop(run, None):
        place.pool.close()
        shutil.rmtree(place.folder, ignore_errors=True)


def _workplace(job: Job) -> _Workplace:
    with _lock:
        if job.run not in _workplaces:
            _workplaces[job.run] = _Workplace(job)
        return _workplaces[job.run]


def _verdict(record: Record) -> Verdict:
    (case,) = record.cases
    conditions = json.dumps([record.backend, record.device, record.versions], sort_keys=True)
    status, message = _fault(record) or ("timed", "")
    if record.passed and case.mean_us:
        timing, outside = record.timing, ", ".join(sorted(case.outside)) if case.partial else ""
        return Verdict(status, case.mean_us, case.err_us, message, timing, conditions, outside)
    if record.passed:
        left_out = f", since it leaves out {', '.join(case.outside)}" if case.outside else ""
        status, message = "unjudged", f"the back end gave no time for the whole call{left_out}"
    return Verdict(status, message=message, conditions=conditions if record.backend else "")


def _fault(record: Record) -> tuple[Status, str] | None:
    findings = [
        each for each in record.findings if each.severity == "error" or each.kind not in _NO_FLAG
    ]
    findings.sort(key=lambda finding: finding.severity)
    messages = [f"{each.kind}: {each.message}" for each in findings]
    message = [*messages, record.cannot_judge or record.cases[0].message][0][:MESSAGE_LENGTH]
    if (outcome := outcome_of(record)) is not Outcome.PASSED:
        cause = record.cannot_judge if outcome is Outcome.CANNOT_JUDGE else None
        return _STATUSES.get(outcome, "wrong"), cause or message
    return ("flagged", message) if findings else None
