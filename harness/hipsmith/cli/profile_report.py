"""Printing a profile."""

import textwrap
from collections.abc import Sequence

from hipsmith.cli.output import console, plain, say, short_path
from hipsmith.cli.report import format_time
from hipsmith.results import CaseResult, shape_of
from hipsmith.timing import wording
from hipsmith.timing.figures import Advice, Cost, KernelProfile, Profile

_LABEL_WIDTH = 19
_COSTLIEST = 5
_LONGEST_QUOTE = 72


def print_profile(case: CaseResult, profile: Profile, *, asm: bool) -> None:
    time = format_time(case.mean_us or 0.0, "estimated", partial=case.partial)
    spread = " ({:.2f} to {:.2f})".format(*case.range_us) if case.range_us else ""
    outcome = f"{time}{spread}" if case.passed else "failed, so it has no time"
    say(plain(shape_of(case.args), "bold"), f"  {outcome}")
    if profile.stopped:
        say("\n  ", plain(profile.stopped.name, "bold"), "  was stopped, so it has no costs")
        if asm:
            _print_assembly(profile.stopped.assembly)
    elif not profile.kernels:
        say("  It launches no kernel of its own.")
    for kernel in profile.kernels:
        _print_kernel(kernel)
        _print_advice(kernel.advice)
        if asm:
            _print_assembly(kernel.assembly)
    if profile.advice:
        say(plain("\n  the call as a whole", "bold"))
        _print_advice(profile.advice)
    say()


def _print_kernel(kernel: KernelProfile) -> None:
    say("\n  ", plain(kernel.name, "bold"), f"  {wording.launch(kernel)}")
    for label, text in wording.summary(kernel).items():
        _print_row(label, text)
    for index, cost in enumerate(kernel.lines[:_COSTLIEST]):
        label = "" if index else "costliest lines"
        say(
            _label(label), f"{cost.share:4.0%}  {_place(cost)}  ", plain(wording.cause(cost), "dim")
        )
        if quote := _quote(cost):
            say(_label(""), f"      {quote}")


def _print_advice(advice: Sequence[Advice]) -> None:
    for index, each in enumerate(advice):
        place = f"{_place(each)}: " if each.file else ""
        text = f"{index + 1}. {place}{each.message}{wording.saving(each.saving_us)} [{each.kind}]"
        _print_row("" if index else "what to change", text, "cyan", hanging=3)


def _print_assembly(assembly: Sequence[Cost]) -> None:
    say(plain(f"\n    {'executed':>10} {'time':>6}  instruction", "dim"))
    place = None
    for cost in assembly:
        if cost.file and _place(cost) != place:
            place = _place(cost)
            say(plain(f"    {'':17}  ; {place}  {_quote(cost)}", "dim"))
        is_costly, note = cost.share >= wording.SMALLEST_SHARE / 4, wording.cause(cost)
        figures = f"    {cost.executions:10,} {cost.share:6.1%}  {cost.text}"
        say(plain(figures, "bold" if is_costly else ""), plain(note and f"  ; {note}", "yellow"))


def _print_row(label: str, text: str, style: str = "", hanging: int = 0) -> None:
    width = max(console().width - _LABEL_WIDTH - 2, 40)
    lines = textwrap.wrap(
        text, width, subsequent_indent=" " * hanging, break_long_words=False, break_on_hyphens=False
    )
    for index, line in enumerate(lines):
        say(_label("" if index else label), plain(line, style))


def _label(label: str) -> str:
    return f"    {label}".ljust(_LABEL_WIDTH + 2)


def _place(item: Cost | Advice) -> str:
    return f"{short_path(item.file)}:{item.line}" if item.file else "(no source line)"


def _quote(cost: Cost) -> str:
    lines = wording.source_lines(cost.file) if cost.file else []
    text = lines[cost.line - 1].strip() if cost.line and cost.line <= len(lines) else ""
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
