"""Forms B and C, which end in a JSON summary, and the same facts from `submissions show`."""

import json
import re
from dataclasses import dataclass
from typing import Any

from hipsmith.errors import UsageError
from hipsmith.popcorn.rows import parse_rows
from hipsmith.results.record import Finding, Record

_SCORE = re.compile(r"\s*Geomean score \((public|secret)\) on (\S+): (\S+) s")
_SHOWN_RUN = re.compile(r"\s*- (\w+) on (\S+): (passed|failed) \(score: (\S+)\)( \[secret\])?")
_MODES = ("leaderboard", "benchmark", "profile", "test")  # one job runs them last to first


@dataclass(frozen=True)
class _Run:
    mode: str
    device: str | None
    passed: bool
    secret: bool
    score_us: float | None


def read_summary(lines: list[str], record: Record) -> bool:
    """Fill `record` from forms B and C. False if `lines` hold no summary."""
    starts = [
        index
        for index, line in enumerate(lines[:-1])
        if line.strip() == "{" and _next_text(lines, index).startswith('"done"')
    ]
    if not starts:
        return False
    if len(starts) > 1:
        raise UsageError(f"holds {len(starts)} runs; save each in a file of its own")
    summary = _load(lines[starts[0] :])
    if type(summary.get("submission_id")) is int:
        record.submission_id = summary["submission_id"]
    record.leaderboard = _text(summary.get("leaderboard")) or record.leaderboard

    before = lines[: starts[0]]
    record.cases = parse_rows((line for line in before if not _SCORE.match(line)), "benchmark")
    runs = [_run(run) for run in summary["runs"]]
    _apply(runs, record, done=summary["done"] is True)
    job = summary.get("job")
    if isinstance(job, dict) and (error := _text(job.get("error"))):
        record.findings.append(Finding("server", "error", error))
    read_scores(before, record)
    return True


def read_scores(lines: list[str], record: Record) -> None:
    for match in filter(None, map(_SCORE.fullmatch, lines)):
        record.mode, record.device = "leaderboard", match[2]
        if match[1] == "public":
            record.server_score_us = _microseconds(match[3])
        else:
            record.secret_score_us = _microseconds(match[3])


def read_shown(lines: list[str], record: Record) -> bool:
    """Fill `record` from `popcorn-cli submissions show`. False if `lines` are something else."""
    text = "\n".join(line.strip() for line in lines).partition("\nCode:\n")[0]
    title = re.search(r"^Submission #([0-9]{1,18})\n+={10}", text, re.MULTILINE)
    if title is None:
        return False
    record.submission_id = int(title[1])
    if board := re.search(r"^Leaderboard: +(\S+)", text, re.MULTILINE):
        record.leaderboard = board[1]
    runs = [
        _Run(match[1], match[2], match[3] == "passed", bool(match[5]), _microseconds(match[4]))
        for match in filter(None, map(_SHOWN_RUN.match, text.split("\n")))
    ]
    _apply(runs, record, done=re.search(r"^Status: +done", text, re.MULTILINE) is not None)
    return True


def _next_text(lines: list[str], index: int) -> str:
    return next((line.strip() for line in lines[index + 1 : index + 4] if line.strip()), "")


def _load(lines: list[str]) -> dict[str, Any]:
    # The client turns every backslash-n into a newline, inside JSON strings too.
    text = "\n".join(lines).strip().replace("\\\n", "\\\\n")
    try:
        summary: dict[str, Any] = json.JSONDecoder(strict=False).raw_decode(text)[0]
    except (ValueError, RecursionError) as error:
        raise UsageError("has a JSON summary that is damaged or cut short") from error
    runs = summary.get("runs")
    if not isinstance(runs, list) or not all(isinstance(run, dict) for run in runs):
        raise UsageError("has a JSON summary without a list of runs")
    return summary


def _run(run: dict[str, Any]) -> _Run:
    return _Run(
        mode=_text(run.get("mode")) or "unnamed",
        device=_text(run.get("runner")),
        passed=run.get("passed") is True,
        secret=run.get("secret") is True,
        score_us=_microseconds(run.get("score")),
    )


def _apply(runs: list[_Run], record: Record, *, done: bool) -> None:
    secret = [run for run in runs if run.secret]
    if secret:
        record.mode, record.secret_passed = "leaderboard", all(run.passed for run in secret)
    ran = {run.mode for run in runs}
    record.mode = record.mode or next((mode for mode in _MODES if mode in ran), None)
    for run in runs:
        record.device = run.device or record.device
        if run.mode == "leaderboard" and run.secret:
            record.secret_score_us = run.score_us
        elif run.mode == "leaderboard":
            record.server_score_us = run.score_us
        if not run.passed:
            record.findings.append(_failure(run, record))
        elif run.mode == "test":
            for case in record.cases:
                if case.phase == "test" and case.passed is None:
                    case.passed = True  # its tick was lost to an encoding
    if not done:
        record.cannot_judge = "the server had not finished this submission"
    elif not runs:
        record.findings.append(Finding("no-runs", "error", "the job ended, but nothing ran"))


def _failure(run: _Run, record: Record) -> Finding:
    if run.secret:
        return Finding("secret-failed", "error", f"the secret {run.mode} run failed")
    if any(case.passed is False for case in record.cases):
        return Finding("mismatch", "error", f"the {run.mode} run failed")
    return Finding(
        "run-failed",
        "error",
        f"the {run.mode} run failed, and this client prints no reason",
        advice="`hipsmith eval` shows compile errors, crashes and wrong results.",
    )


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _microseconds(seconds: Any) -> float | None:
    """None for `-`, and for the `0.0000` of the one client that printed four decimals."""
    try:
        value = float(str(seconds)) * 1e6
    except ValueError:
        return None
    return value if 1e-6 < value < 1e15 else None
