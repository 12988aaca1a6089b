"""The `key: value` lines that the official eval.py writes to POPCORN_FD."""

import re

from hipsmith.errors import UsageError
from hipsmith.popcorn.rows import parse_spec
from hipsmith.results.record import CaseResult, Finding, Phase, Record

_LINE = re.compile(r"\s*(test|benchmark)\.([0-9]{1,6})\.(\w+) *:(.*)")
_COUNT = re.compile(r"\s*(test|benchmark)-count *: *([0-9]{1,6})")
_CHECK = re.compile(r"\s*check *: *(\w+)")


def read_evaluator_log(lines: list[str], record: Record) -> bool:
    """Fill `record`. False if `lines` are something else."""
    fields: dict[tuple[str, int], dict[str, str]] = {}
    for match in filter(None, map(_LINE.fullmatch, lines)):
        fields.setdefault((match[1], int(match[2])), {})[match[3]] = match[4].strip()
    counts = [(match[1], int(match[2])) for match in filter(None, map(_COUNT.fullmatch, lines))]
    if not fields and not counts:
        return False
    if len(dict(counts)) < len(counts):
        raise UsageError("holds several runs; save each in a file of its own")

    # The server never hands this log out, so it comes from somebody's own GPU.
    record.backend, record.timing = "gpu", "measured"
    timed: Phase = "ranked" if record.mode == "leaderboard" else "benchmark"
    record.cases = [
        _case(f"{kind}.{index}", values, "test" if kind == "test" else timed)
        for (kind, index), values in fields.items()
    ]
    checks = [match[1] for match in filter(None, map(_CHECK.fullmatch, lines))]
    if not checks:
        message = "the log ends without `check`: the evaluator crashed or was stopped"
        record.findings.append(Finding("crash", "error", message))
    elif set(checks) != {"pass"}:
        record.findings.append(Finding("mismatch", "error", "the evaluator's check failed"))
    elif len(fields) < sum(count for _, count in counts):
        record.cannot_judge = "the log lacks some of the cases that it counts"
    return True


def _case(name: str, values: dict[str, str], phase: Phase) -> CaseResult:
    args = parse_spec(values.get("spec", ""))
    if args is None:
        raise UsageError(f"has no readable {name}.spec")
    times = {
        key: _microseconds(f"{name}.{key}", values.get(key))
        for key in ("mean", "err", "best", "worst")
    }
    passed = {"pass": True, "fail": False}.get(
        values.get("status", "pass" if times["mean"] else "")
    )
    message = values.get("error") or values.get("message", "")
    return CaseResult(
        args,
        passed,
        phase,
        message.replace("\\n", "\n"),
        mean_us=times["mean"],
        err_us=times["err"],
        best_us=times["best"],
        worst_us=times["worst"],
    )


def _microseconds(name: str, nanoseconds: str | None) -> float | None:
    if nanoseconds is None:
        return None
    try:
        value = float(nanoseconds)
    except ValueError:
        value = -1
    if not 0 <= value < 1e18:
        raise UsageError(f"has {nanoseconds!r} for {name}, which is not a time in nanoseconds")
    return round(value / 1000, 12)
