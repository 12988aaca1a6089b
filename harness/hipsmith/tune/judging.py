"""Checking and timing one candidate, wherever that happens: in this process or on a Dask worker."""

import json
import shutil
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
from hipsmith.toolchain.cache import scratch_folder
from hipsmith.tune.study import Status
from hipsmith.workspace import CaseArgs, Workspace

CANDIDATE = "candidate.py"
MESSAGE_LENGTH = 500
_NO_FLAG = ("rule", "environment")  # warnings about the file or the machine, not the kernel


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
    outside: str = ""  # if the time is partial, the work of torch and the stand-ins


class _Bench:
    """A warm session and a folder for its candidate, used by one thread at a time."""

    def __init__(self, job: Job) -> None:
        self.resources = ExitStack()
        folder = scratch_folder()
        self.resources.callback(shutil.rmtree, folder, ignore_errors=True)
        for name, data in job.task_files.items():
            write_atomically(folder / name, data)
        workspace = Workspace.find(job.root or folder)
        # No parameter changes what KernelGuard thinks of a file.
        workspace = replace(workspace, rules=replace(workspace.rules, kernelguard=None))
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
        unsanitized = verdict.time_us and record.backend == "gpu" and job.emulate_too
        if unsanitized and (fault := _fault(bench.emulator.evaluate(bench.path, [job.case]))):
            time = verdict.time_us if fault[0] == "flagged" else None
            return replace(verdict, status=fault[0], message=fault[1], time_us=time)
        return verdict


def start(blank: Job, count: int) -> None:
    """Have so many workers import torch at once, ahead of the first candidate."""
    for _ in range(count):
        _idle[blank.run].append(bench := _Bench(blank))
        bench.resources.enter_context(bench.session)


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
    if any(finding.kind == "compile" for finding in findings):
        return "uncompilable", message
    if record.failed:
        return "wrong", message
    if not record.passed:
        return "unjudged", record.cannot_judge or message
    return ("flagged", message) if findings else None
