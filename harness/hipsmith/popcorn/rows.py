"""The case rows that forms A and C share.

    ✅ k: 512; m: 256; n: 2880; seed: 78          k: 512; m: 4; n: 2880; seed: 4565
    > Maximum error: 0.0                           ⏱ 6.12 ± 0.011 µs
                                                   ⚡ 5.84 µs 🐌 9.48 µs

A save in a legacy encoding turns each symbol into `?`, so rows are told apart by their form.
"""

import re
from collections.abc import Iterable
from decimal import Decimal

from hipsmith.results.record import CaseArgs, CaseResult, Phase

_PAIR = r"[A-Za-z_]\w*: *(?:[-+]?[0-9]{1,30}|[A-Za-z_]\w*|\[(?:[-+]?[0-9]{1,30}(?:, *|(?=\])))*\])"
_SPEC = re.compile(rf"(?:([✅❌?]) *)?({_PAIR}(?:; *{_PAIR})*)( failed testing:)?")
_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{1,25})?(?:e-[0-9]{1,2})?)"
_UNIT = r" *(ns|[µu?]s|ms)"
_MEAN = re.compile(rf"[⏱?] *{_NUMBER}(?: *(?:±|\?|\+/-) *{_NUMBER})?{_UNIT}")
_EXTREMES = re.compile(rf"[⚡?] *{_NUMBER}{_UNIT} +(?:🐌|\?\??) *{_NUMBER}{_UNIT}")
_UNREACHED = re.compile(r"None|[⏱?] *[–?-]")
_MICROSECONDS = {"ns": Decimal("0.001"), "ms": Decimal(1000)}
_LONGEST_MESSAGE = 200  # lines


def parse_spec(text: str) -> CaseArgs | None:
    """Read `k: 512; m: 4`, or return None if `text` is something else."""
    match = _SPEC.fullmatch(text.strip())
    if match is None:
        return None
    pairs = (pair.split(":") for pair in match[2].split(";"))
    return {key.strip(): _value(value.strip()) for key, value in pairs}


def _value(text: str) -> int | str | bool | tuple[int, ...]:
    if text[0] == "[":
        return tuple(map(int, re.findall(r"[-+]?[0-9]+", text)))
    if text[0] in "+-0123456789":
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def parse_rows(lines: Iterable[str], phase: Phase) -> list[CaseResult]:
    """The cases among `lines`. Timed rows belong to `phase`; rows with a tick are tests."""
    rows: list[tuple[re.Match[str], list[str]]] = []
    lines = [line.strip() for line in lines if line.strip()]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        spec = _SPEC.fullmatch(line)
        # A message can look like a one-key spec: `Error: timeout`.
        if spec and (spec[1] or ";" in line or _MEAN.fullmatch(following)):
            rows.append((spec, []))
        elif rows and not _UNREACHED.fullmatch(line):
            rows[-1][1].append(line)
    return [_case(spec, body, phase) for spec, body in rows]


def _case(spec: re.Match[str], body: list[str], phase: Phase) -> CaseResult:
    args = parse_spec(spec[2]) or {}
    message = "\n".join(line.removesuffix("\\") for line in body[:_LONGEST_MESSAGE])
    if spec[3]:
        return CaseResult(args, False, phase, message)
    if spec[1]:
        passed = {"✅": True, "❌": False}.get(spec[1])
        return CaseResult(args, passed, "test", message.removeprefix("> "))

    case = CaseResult(args, None, phase)
    if body and (mean := _MEAN.fullmatch(body[0])):
        value, error, unit = mean.groups()
        case.passed, case.mean_us = True, _microseconds(value, unit)
        case.err_us = _microseconds(error, unit) if error else None
        case.resolution_us = _microseconds(f"1e{Decimal(value).as_tuple().exponent}", unit)
        if body[1:] and (extremes := _EXTREMES.fullmatch(body[1])):
            case.best_us = _microseconds(extremes[1], extremes[2])
            case.worst_us = _microseconds(extremes[3], extremes[4])
    return case


def _microseconds(number: str, unit: str) -> float:
    # In decimal, so that 4.2 ns is 0.0042 µs and not a neighbouring float.
    return float(round(Decimal(number) * _MICROSECONDS.get(unit, 1), 9))
