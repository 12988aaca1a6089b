"""Checking and timing one candidate, wherever that happens: in this process or on a Dask worker."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from hipsmith.files import write_atomically
from hipsmith.results import Record
from hipsmith.results.record import Timing
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.tune.study import Status
from hipsmith.workspace import CaseArgs, Workspace

CANDIDATE = "candidate.py"
MESSAGE_LENGTH = 500


@dataclass(frozen=True)
class Job:
    run: str  # names the search, whose jobs share warm workers
    root: Path | None  # the workspace; None on a machine that has only `task_files`
    task_files: dict[str, bytes]
    options: Options
    submission: str
    case: CaseArgs
    emulate_too: bool  # a GPU has no sanitizer, so the emulator checks what it can run


@dataclass(frozen=True)
class Verdict:
    status: Status
    time_us: float | None = None
    err_us: float | None = None
    message: str = ""
    timing: Timing | None = None
    conditions: str = ""  # the back end, the device and the versions


class _Bench:
    """A warm session and a folder for its candidate, used by one thread at a time."""

    def __init__(self, job: Job) -> None:
        self.resources = ExitStack()
        folder = Path(self.resources.enter_context(tempfile.TemporaryDirectory(prefix="hipsmith-")))
        for name, data in job.task_files.items():
            write_atomically(folder / name, data)
        workspace = Workspace.find(job.root or folder)
        self.path = folder / CANDIDATE
        self.session = Session(workspace, job.options)
        self.emulator = Session(workspace, replace(job.options, backend="emu"))
        for session in (self.session, self.emulator):
            self.resources.callback(session.close)


_idle: defaultdict[str, list[_Bench]] = defaultdict(list)


def judge(job: Job) -> Verdict:
    with _bench_for(job) as bench:
        bench.path.write_text(job.submission, encoding="utf-8")
        (record,) = bench.session.bench([bench.path], [job.case])
        verdict = _verdict(record)
        unsanitized = verdict.status == "timed" and record.backend == "gpu" and job.emulate_too
        if unsanitized and (fault := _fault(bench.emulator.evaluate(bench.path, [job.case]))):
            return replace(verdict, status=fault[0], message=fault[1], time_us=None)
        return verdict


def release(run: str) -> None:
    """End the workers that this process keeps for a search."""
    for bench in _idle.pop(run, []):
        bench.resources.close()


@contextmanager
def _bench_for(job: Job) -> Iterator[_Bench]:
    try:
        bench = _idle[job.run].pop()
    except IndexError:
        bench = _Bench(job)
    try:
        yield bench
    finally:
        _idle[job.run].append(bench)


def _verdict(record: Record) -> Verdict:
    (case,) = record.cases
    conditions = json.dumps([record.backend, record.device, record.versions], sort_keys=True)
    fault = _fault(record)
    if not fault and (case.mean_us is None or case.partial):
        fault = "unjudged", "the back end gave no time for the whole call"
    if fault:
        return Verdict(fault[0], message=fault[1], conditions=conditions if record.backend else "")
    return Verdict("timed", case.mean_us, case.err_us, "", record.timing, conditions)


def _fault(record: Record) -> tuple[Status, str] | None:
    # Lint's warnings, such as the size, are about the file and not about the kernel.
    findings = [
        each for each in record.findings if (each.kind, each.severity) != ("rule", "warning")
    ]
    findings.sort(key=lambda finding: finding.severity)
    messages = [f"{each.kind}: {each.message}" for each in findings]
    message = [*messages, record.cannot_judge or record.cases[0].message][0][:MESSAGE_LENGTH]
    if any(finding.kind == "compile" for finding in findings):
        return "uncompilable", message
    if record.failed:
        return "wrong", message
    if not record.passed:
        return "unjudged", record.cannot_judge or message
    return ("flagged", message) if findings else None
