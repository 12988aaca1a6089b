"""From saved output, in whichever form, to a record.

The client exits 0 on failed tests and prints "success" above them, so the verdict always comes
from the content. A time that was not printed stays absent.
"""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import read_bytes
from hipsmith.popcorn.capture import clean_lines
from hipsmith.popcorn.evaluator_log import read_evaluator_log
from hipsmith.popcorn.refusal import Refusal, find_refusal
from hipsmith.popcorn.report import ECHO_HEADING, read_body, read_profile, read_report
from hipsmith.popcorn.summary import read_scores, read_shown, read_summary
from hipsmith.results.record import Finding, Record, Source, shape_key
from hipsmith.workspace import Workspace

MAX_OUTPUT_BYTES = 4_000_000

_FIRST_WORDS = "Submitting to leaderboard"
_PREAMBLE = re.compile(rf"\s*({_FIRST_WORDS}|GPU|Mode|File): (.+)")
_PROGRESS = re.compile(
    r'\s*(?:Submission ([0-9]{1,18}) (?:accepted\.|status: )|\{"status": "processing"'
    r"|Waiting for results\.\.\.|Results written to: )"
)


@dataclass
class Reading:
    record: Record
    refusal: Refusal | None = None  # the error that came instead of a result
    profile: str = ""  # what the server's profiler printed

    @property
    def judged_the_file(self) -> bool:
        """False for a rate limit and the like, which say nothing worth keeping about a file."""
        return self.refusal is None or self.refusal.exit_code == 1


def read_output(
    path: Path, workspace: Workspace, mode: str | None = None, device: str | None = None
) -> Reading:
    """`parse_output` for a file, with the case keys, names and ranking of `workspace`."""
    try:
        reading = parse_output(read_bytes(path, limit=MAX_OUTPUT_BYTES), mode)
    except UsageError as error:
        raise UsageError(error.message, file=str(path)) from None
    record = reading.record
    record.submission = Source(path.stem)
    usual_device = workspace.gpu if record.backend == "popcorn" else "an unnamed GPU"
    record.device = record.device or device or usual_device
    _fit(record, workspace)
    return reading


def parse_output(data: bytes, mode: str | None = None) -> Reading:
    """Read one run's output. `mode` is for text that does not say. Raises `UsageError`."""
    record = Record(Source("imported"), backend="popcorn", timing="leaderboard", mode=mode)
    lines = _take_progress(_only_run(clean_lines(data)), record)
    readers = (read_shown, read_report, read_summary, read_evaluator_log)
    if not any(read(lines, record) for read in readers):
        if refusal := find_refusal(lines):
            record.findings.append(refusal.finding)
            record.secret_passed = False if refusal.kind == "secret-failed" else None
            record.timing = None
            return Reading(record, refusal)
        _read_fragment(lines, record)
    _refuse_repeats(record)
    _note_absences(record)
    if not record.timed_phases:
        record.timing = None
    return Reading(record, profile=read_profile(lines) if record.mode == "profile" else "")


def _only_run(lines: list[str]) -> list[str]:
    """Skip tries that were refused before the run, such as by a rate limit."""
    starts = [index for index, line in enumerate(lines) if line.lstrip().startswith(_FIRST_WORDS)]
    runs = 1 + sum(find_refusal(lines[start:end]) is None for start, end in pairwise(starts))
    if runs > 1:
        raise UsageError(f"holds {runs} runs; save each in a file of its own")
    return lines[starts[-1] :] if len(starts) > 1 else lines


def _take_progress(lines: list[str], record: Record) -> list[str]:
    """Note what the client's stderr says about the run, and return the other lines."""
    kept, said = [], dict[str, str]()
    for line in lines:
        match = _PREAMBLE.fullmatch(line)
        if match and match[1] not in said and (said or match[1] == _FIRST_WORDS):
            said[match[1]] = match[2]
        elif match := _PROGRESS.match(line):
            record.submission_id = int(match[1]) if match[1] else record.submission_id
        else:
            kept.append(line)
    record.leaderboard, record.device = said.get(_FIRST_WORDS), said.get("GPU")
    record.mode = said.get("Mode", "").lower() or record.mode
    return kept


def _read_fragment(lines: list[str], record: Record) -> None:
    """People often keep only the rows or the score, such as in a comment under their kernel."""
    printed = (index for index, line in enumerate(lines) if ECHO_HEADING.match(line))
    own = lines[: next(printed, len(lines))]
    read_body(own, record)
    read_scores(own, record)
    if record.server_score_us:
        record.cannot_judge = None
    elif not record.failed and all(case.passed is None for case in record.cases):
        raise UsageError(_why_nothing(lines, record))
    if not record.failed:
        message = "this is part of an output; a failure in the rest would not show"
        record.findings.append(Finding("fragment", "warning", message))


def _why_nothing(lines: list[str], record: Record) -> str:
    if any(re.match(r"\s*(ID +Leaderboard +File|No submissions found)", line) for line in lines):
        return "lists submissions, not one run; save `popcorn-cli submissions show ID` instead"
    if record.submission_id is not None:
        command = f"popcorn-cli submissions show {record.submission_id}"
        return f"ends before the result; import the output of `{command}` instead"
    return "holds no result of popcorn-cli or of the official evaluator"


def _refuse_repeats(record: Record) -> None:
    keys = [(case.phase, *sorted(case.args.items())) for case in record.cases]
    if len(set(keys)) < len(keys):
        raise UsageError("lists a case twice, so it holds several runs; save each in its own file")


def _note_absences(record: Record) -> None:
    if record.failed or record.cannot_judge:
        return
    message = None
    if record.mode in ("benchmark", "leaderboard") and not record.timed_phases:
        message = "the client printed no times for this run"
    elif record.server_score_us and not record.cases:
        message = "the client printed the score, but no time for each case"
    if message:
        record.findings.append(Finding("no-times", "warning", message))
    if record.mode == "leaderboard" and record.backend == "popcorn" and not record.secret_passed:
        message = "the secret run's verdict is not in this text, and the score counts only with it"
        record.findings.append(Finding("no-secret-run", "warning", message))


def _fit(record: Record, workspace: Workspace) -> None:
    record.leaderboard = record.leaderboard or workspace.name
    if record.leaderboard != workspace.name:
        message = f"this run is of {record.leaderboard}, and the workspace is for {workspace.name}"
        record.findings.append(Finding("other-leaderboard", "warning", message))
        return
    record.ranking_by = workspace.ranking_by
    order = dict.fromkeys(key for case in workspace.cases for key in case)
    for case in record.cases:  # the server sorts the keys
        case.args = {key: case.args[key] for key in order if key in case.args} | case.args

    scored = workspace.benchmarks[-1:] if workspace.ranking_by == "last" else workspace.benchmarks
    found = {shape_key(case.args) for case in record.scored_cases}
    lacking = sum(shape_key(args) not in found for args in scored)
    if found and lacking and not record.failed:
        message = f"{lacking} of the {len(scored)} benchmark cases are not in this text"
        record.findings.append(Finding("missing-cases", "warning", message))
