"""Printing a record: its cases, its findings and its verdict."""

import textwrap
from collections import Counter
from collections.abc import Iterable

from rich.text import Text

from hipsmith.cli.output import console, plain, say, short_path
from hipsmith.results.record import (
    SCORE_NAMES,
    CaseResult,
    Finding,
    KernelUsage,
    LogicRun,
    Record,
    Timing,
    shape_of,
)
from hipsmith.results.wording import printable

EXPLAINED = 3  # failed cases
NAMED = 6  # kernels or torch operations of a case

_VERDICTS = {True: ("pass", "green"), False: ("FAIL", "bold red"), None: ("not judged", "yellow")}
_PLACES = {
    "emu": " on {machine}'s CPU ({})",
    "gpu": " on {machine}'s GPU, {}",
    "compile": ", compiled for the {}",
    "popcorn": " on the leaderboard's server, {}",
}
_SEVERITY_STYLES = {"error": "bold red", "warning": "yellow"}


def format_time(
    mean_us: float, timing: Timing | None, err_us: float | None = None, *, partial: bool = False
) -> str:
    """A time with the word that says how it was got, such as `6.12 ± 0.01 µs measured`."""
    error = f" ± {err_us:.2f}" if err_us else ""
    return f"{mean_us:.2f}{error} µs {timing or 'unlabelled'}{', partial' if partial else ''}"


def print_findings(findings: Iterable[Finding], *, stderr: bool = False) -> None:
    """Each as a compiler would print it, then the instruction, the place and what to do."""
    for finding in findings:
        line = "" if finding.line is None else f":{finding.line}"
        place = printable(f"{short_path(finding.file)}{line}: " if finding.file else "")
        summary, _, rest = finding.message.partition("\n")
        kind = f"{finding.kind}: {finding.pattern}" if finding.pattern else finding.kind
        head = plain(_wrapped(f"{place}{finding.severity}: {summary} [{kind}]", "", "  "))
        head.stylize("bold", 0, len(place))
        head.stylize(_SEVERITY_STYLES[finding.severity], len(place), len(place + finding.severity))
        say(head, stderr=stderr)
        if rest:  # a compiler's own lines, with their carets
            say(textwrap.indent(rest.rstrip(), "    "), stderr=stderr)
        for detail in filter(None, (finding.instruction, _place(finding), finding.advice)):
            say(_wrapped(detail, "    ", "      "), stderr=stderr)


def _place(finding: Finding) -> str:
    parts = {
        "in": finding.kernel,
        "workgroup": finding.workgroup,
        "wave": finding.wave,
        "lane": finding.lane,
    }
    words = [f"{name} {value}" for name, value in parts.items() if value is not None]
    return ", ".join(words + ([f"{finding.count:,} times"] if finding.count > 1 else []))


def print_record(record: Record) -> None:
    """The whole report on one run."""
    device, machine = record.device or "its GPU", record.host or "this machine"
    place = _PLACES.get(record.backend or "", "").format(device, machine=machine)
    say(plain(record.submission.name, "bold"), place)
    if any(case.passed is not None or case.message for case in record.cases):
        _print_cases(record)
    print_outcome(record)


def print_outcome(record: Record) -> None:
    """All that follows the table of cases: what ran, what was wrong, and the verdict."""
    _print_usage(record.compiled)
    if record.logic:
        _print_logic(record.logic)
    _print_work(record.cases)
    _print_untested(record.cases)
    _print_failures(record.cases)
    if record.findings:
        say()
        print_findings(record.findings)
    say()
    say(_verdict(record))


def verdict_of(case: CaseResult) -> Text:
    return Text(*_VERDICTS[case.passed])


def _print_cases(record: Record) -> None:
    shapes = [printable(shape_of(case.args)) for case in record.cases]
    phase_width = max(len(case.phase) for case in record.cases)
    shape_width = max(map(len, shapes))
    means = [f"{case.mean_us or 0:.2f}" for case in record.cases]
    for case, shape, mean in zip(record.cases, shapes, means, strict=True):
        time = ""
        if case.mean_us is not None:
            time = format_time(case.mean_us, record.timing, case.err_us, partial=case.partial)
            time = " " * (2 + max(map(len, means)) - len(mean)) + time
        phase = plain(f"  {case.phase:{phase_width}}", "dim")
        say(phase, f"  {shape:{shape_width}}  ", verdict_of(case), time, _error(case, record))


def _error(case: CaseResult, record: Record) -> Text:
    if case.relative_error is None or not record.tolerance or not case.passed:
        return Text()
    return plain(f"  error {case.relative_error:.2g} (rtol {record.tolerance['rtol']:g})", "dim")


def _print_usage(kernels: list[KernelUsage]) -> None:
    if kernels:
        say(plain("\n  registers  spill stores  spill loads  stack  shared  kernel", "dim"))
    for each in kernels:
        spills = plain(
            f"{each.spill_stores:12} B{each.spill_loads:11} B", "yellow" * bool(each.spill_stores)
        )
        say(f"{each.registers:11}", spills, f"{each.stack:5} B{each.shared:6} B  {each.name}")


def _print_logic(logic: LogicRun) -> None:
    shapes = [printable(shape_of(case.args)) for case in logic.cases]
    say(*(["\nIts logic, on the emulator:"] if shapes else []))
    for case, shape in zip(logic.cases, shapes, strict=True):
        summary = case.message.partition("\n")[0]
        outcome = Text("nothing found") if case.clean else Text("FAULT", "bold red")
        cause = plain(
            "" if case.clean else f"  {textwrap.shorten(summary, 80, placeholder=' ...')}", "dim"
        )
        say(f"  {shape:{max(map(len, shapes))}}  ", outcome, cause)
    if logic.stopped:
        start = "  It went no further" if shapes else "Its logic was not run"
        say(plain(_wrapped(f"{start}: {logic.stopped}", "", "  ")))
    if logic.unproven:
        say(plain(_wrapped(logic.unproven, "  ", "  "), "dim"))


def _print_work(cases: list[CaseResult]) -> None:
    """Say what ran, with the cases that ran the same thing on one line."""
    groups: dict[str, list[str]] = {}
    for case in cases:
        work = [f"ran {_tally(case.kernels)}" if case.kernels else "ran no kernel"]
        work += [f"autotune picked {choice}" for choice in case.autotuned]
        if case.outside:
            work.append(f"left to torch or a stand-in: {_tally(case.outside)}")
        if case.kernels or case.outside:
            groups.setdefault("; ".join(work), []).append(shape_of(case.args))
    if groups:
        say()
    for text, labels in groups.items():
        say(plain(_wrapped(f"{_name_cases(labels, cases)} {text}", "  ", "    "), "dim"))


def _print_untested(cases: list[CaseResult]) -> None:
    if untested := dict.fromkeys(each for case in cases for each in case.untested):
        text = f"the range is wider, as no real time has tested the model on {', '.join(untested)}"
        say(plain(_wrapped(text, "  ", "    "), "dim"))


def _print_failures(cases: list[CaseResult]) -> None:
    """One bug tends to fail every case, so only the first few are explained in full."""
    groups: dict[str, list[str]] = {}
    for case in cases:
        if case.message and not case.passed:
            groups.setdefault(case.message, []).append(shape_of(case.args))
    for index, (message, labels) in enumerate(groups.items()):
        say(plain(f"\n{_wrapped(_name_cases(labels, cases), '', '')}:", "bold"))
        shown = message if index < EXPLAINED else message.partition("\n")[0]
        say(_wrapped(shown, "    ", "      "))


def _name_cases(labels: list[str], cases: list[CaseResult]) -> str:
    return "every case" if len(labels) == len(cases) > 1 else " and ".join(labels)


def _wrapped(text: str, first_indent: str, indent: str) -> str:
    """Prose broken between words to fit the terminal. Lines that the text has already are kept."""
    wrapper = textwrap.TextWrapper(
        console().width, first_indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(wrapper.fill(line) for line in printable(text).rstrip().split("\n"))


def _tally(names: list[str]) -> str:
    items = [name + (f" ×{n}" if n > 1 else "") for name, n in Counter(names).items()]
    more = f" and {len(items) - NAMED} more" if len(items) > NAMED else ""
    return ", ".join(items[:NAMED]) + more


def _count_cases(cases: list[CaseResult]) -> list[str]:
    """Such as `10 of 10 cases`, or `2 of 10 cases failed, 7 passed, 1 not judged`."""
    verdicts = Counter(case.passed for case in cases)
    if verdicts[True] == len(cases):
        return [f"{len(cases)} of {len(cases)} cases"]
    words = {False: "failed", True: "passed", None: "not judged"}
    (count, word), *others = [(verdicts[key], word) for key, word in words.items() if verdicts[key]]
    return [f"{count} of {len(cases)} cases {word}", *(f"{n} {word}" for n, word in others)]


def _verdict(record: Record) -> Text:
    if record.only_compiled:
        outcome, _, reason = str(record.cannot_judge).partition(": ")
        verdict = Text.assemble((outcome, "bold yellow"), plain(f": {reason}"))
        if record.logic and record.logic.found_fault:
            advice = ", which the card is likely to share; --strict fails on it\n"
            return Text.assemble(("the emulator found a fault", "bold red"), advice, verdict)
        return verdict
    counts = []
    # An error that kept every case from running is the whole verdict.
    if any(case.passed is not None or not record.failed for case in record.cases):
        counts += _count_cases(record.cases)
    for severity, count in Counter(finding.severity for finding in record.findings).items():
        counts.append(f"{count} {severity}{'s' if count > 1 else ''}")
    if record.passed and record.score_us is not None:
        time = format_time(record.score_us, record.timing, partial=record.partial)
        spread = " ({:.2f} to {:.2f})".format(*record.range_us) if record.range_us else ""
        counts.append(f"{SCORE_NAMES[record.ranking_by]} {time}{spread}")

    word, style = {0: ("passed", "green"), 1: ("failed", "red"), 3: ("cannot judge", "yellow")}[
        record.exit_code
    ]
    details = f": {', '.join(counts)}" if counts else ""
    missing = f"\nmissing here: {record.cannot_judge}" if record.cannot_judge else ""
    return Text.assemble((word, f"bold {style}"), plain(details + missing))
