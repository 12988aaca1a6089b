"""Form A: a Markdown report for the public job and one for the secret job, in JSON quoting."""

import re
from dataclasses import dataclass

from hipsmith.errors import UsageError
from hipsmith.popcorn.rows import parse_rows
from hipsmith.results.record import Finding, Phase, Record

ECHO_HEADING = re.compile(r"\s*STD(?:OUT|ERR) \(Run \d")
_HEADER = re.compile(r'(?:^\s*"?|",")\*\*([\w.-]+) on \w+( \(secret\))? \S+ (success|failure)\*\*$')
_VERDICT = re.compile(
    r"> *\S+ ((?:Running )?(Compilation|Test|Benchmark|Leaderboard|Profil)(?:ing|e|s| run)?"
    r" (successful|failed)(?: \(([\w ]+)\))?)",
    re.IGNORECASE,
)
_SECTION = re.compile(
    r"(?:\S+ )?Passed \d+/\d+ (tests):|(Test) log:|(Benchmarks):|(Ranked) Benchmark:"
)
_PHASES: dict[str, Phase] = {
    "tests": "test",
    "Test": "test",
    "Benchmarks": "benchmark",
    "Ranked": "ranked",
}
_PROGRAM = re.compile(r"\s*Program std(?:out|err):")
_PROFILE = re.compile(r"\s*Profiling (?!successful|failed).*:")
_FENCE_END = re.compile(r'```"?$')
_CLOSING_QUOTE = re.compile(r'(?<!\\)(?:\\\\)*"$')
_FACT = re.compile(r"\* (Torch|Runtime): `(.*)`")
_SHOWN_LINES = 40


@dataclass(frozen=True)
class _Verdict:
    text: str
    step: str
    passed: bool
    cause: str  # "timeout", "internal error 1" and the like; empty for a wrong result


def read_report(lines: list[str], record: Record) -> bool:
    """Fill `record` from a report with its header. False if `lines` hold none."""
    headers = [(index, _HEADER.search(line)) for index, line in enumerate(lines)]
    public = [(index, match) for index, match in headers if match and not match[2]]
    if not public:
        return False
    # Inside a report every quote is escaped, so a header that a submission printed has none.
    public = [each for each in public if each[1][0].lstrip().startswith('"')] or public
    runs = len(public) + sum(line.lstrip().startswith('"done":') for line in lines)
    # The client also repeats what the submission printed on stderr, raw, before the report.
    if runs > 1 and not any(map(ECHO_HEADING.match, lines)):
        raise UsageError(f"holds {runs} runs; save each in a file of its own")
    start, header = public[-1]
    record.device = header[1]
    body, rest = _split_report(lines[start + 1 :])
    read_body(body, record)
    if header[3] == "failure":
        _fail(record, "server", "the leaderboard's own machinery failed")

    if secret := next((match for line in rest if (match := _HEADER.search(line))), None):
        verdicts = _verdicts(_split_report(rest[rest.index(secret.string) + 1 :])[0])
        failures = [verdict.text for verdict in verdicts if not verdict.passed]
        record.mode = "leaderboard"
        if failures or secret[3] == "failure":
            record.secret_passed = False
            _fail(record, "secret-failed", f"secret run: {', '.join(failures) or 'no result'}")
        elif any(verdict.step == "leaderboard" for verdict in verdicts):
            record.secret_passed = True
    return True


def read_body(lines: list[str], record: Record) -> None:
    """Fill `record` from a report's text, or from as much of one as somebody kept."""
    cut = next((index for index, line in enumerate(lines) if _PROGRAM.fullmatch(line)), len(lines))
    own, printed = lines[: min(cut, _profile_start(lines))], lines[cut:]
    sections: list[tuple[Phase, list[str]]] = [
        ("ranked" if record.mode == "leaderboard" else "benchmark", [])
    ]
    for line in own:
        if heading := _SECTION.fullmatch(line.strip()):
            sections.append((_PHASES[heading[heading.lastindex or 0]], []))
        elif fact := _FACT.fullmatch(line.strip()):
            record.versions[fact[1].lower()] = fact[2]
        else:
            sections[-1][1].append(_unquote(line))
    record.cases = [case for phase, rows in sections for case in parse_rows(rows, phase)]

    verdicts = _verdicts(sections[0][1])
    steps = {verdict.step: verdict.passed for verdict in verdicts}
    if ran := [mode for mode in ("leaderboard", "benchmark", "test") if mode in steps]:
        record.mode = record.mode or ran[0]
    elif "profil" in steps:
        record.mode = "profile"
    for case in record.cases:
        if case.phase == "test" and case.passed is None and steps.get("test"):
            case.passed = True  # its tick was lost to an encoding
    for verdict in verdicts:
        if not verdict.passed:
            _fail(record, _failure_kind(verdict), _failure_message(verdict, printed))
    if not record.failed and not record.cases and "profil" not in steps:
        record.cannot_judge = "the report is cut short before its cases"


def read_profile(lines: list[str]) -> str:
    """The profiler's tables in a report, each under its case."""
    tables = _split_report(lines[_profile_start(lines) :])[0]
    return "\n".join(map(_unquote, tables)).strip()


def _profile_start(lines: list[str]) -> int:
    return next((index for index, line in enumerate(lines) if _PROFILE.fullmatch(line)), len(lines))


def _split_report(lines: list[str]) -> tuple[list[str], list[str]]:
    """A report ends at its first unescaped quote, which may share a line with the next header."""
    for index, line in enumerate(lines):
        if '","**' in line and _HEADER.search(line):
            return [*lines[:index], line.rpartition('","**')[0]], lines[index:]
        if _CLOSING_QUOTE.search(line):
            return [*lines[:index], line[:-1]], lines[index + 1 :]
    return lines, []


def _verdicts(lines: list[str]) -> list[_Verdict]:
    return [
        _Verdict(match[1], match[2].lower(), match[3] == "successful", match[4] or "")
        for line in lines
        if (match := _VERDICT.fullmatch(line.strip()))
    ]


def _failure_kind(verdict: _Verdict) -> str:
    if verdict.step == "compilation":
        return "compile-error"
    if verdict.step == "profil" and not verdict.cause:
        return "run-failed"
    return {"": "mismatch", "timeout": "timeout"}.get(verdict.cause, "crash")


def _failure_message(verdict: _Verdict, printed: list[str]) -> str:
    shown = [text for line in printed if (text := _unquote(line)).strip()]
    return "\n".join([verdict.text, *shown[-_SHOWN_LINES:]])


def _unquote(line: str) -> str:
    text = _FENCE_END.sub("", line)
    return re.sub(r'\\(["\\t])', lambda match: "\t" if match[1] == "t" else match[1], text)


def _fail(record: Record, kind: str, message: str) -> None:
    record.findings.append(Finding(kind, "error", message))
