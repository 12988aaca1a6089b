"""Printing a profile."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path

from hipsmith.cli.output import console, plain, say, short_path
from hipsmith.cli.report import format_time
from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.results import CaseResult, shape_of
from hipsmith.target import MI355X
from hipsmith.timing.figures import Advice, Cost, KernelProfile, Profile
from hipsmith.timing.ledger import STATES

_LABEL_WIDTH = 19
_COSTLIEST = 5
_SMALLEST_SHARE = 0.02
_SMALLEST_SAVING_US = 0.01
_LONGEST_QUOTE = 72
_SOURCE_LIMIT = 2**24


def print_profile(case: CaseResult, profile: Profile, *, asm: bool) -> None:
    time = format_time(case.mean_us or 0.0, "estimated", partial=case.partial)
    spread = " ({:.2f} to {:.2f})".format(*case.range_us) if case.range_us else ""
    say(plain(shape_of(case.args), "bold"), f"  {time}{spread}")
    if not profile.kernels:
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
    grid, block = ("×".join(map(str, _trimmed(each))) for each in (kernel.grid, kernel.block))
    running = format_time(kernel.running_us, "estimated")
    say("\n  ", plain(kernel.name, "bold"), f"  grid {grid}, block {block}, runs {running}")
    for label, text in {**_resources(kernel), **_counts(kernel), **_efficiency(kernel)}.items():
        _print_row(label, text)
    for index, cost in enumerate(kernel.lines[:_COSTLIEST]):
        cause = ", ".join(filter(None, (STATES.get(cost.mostly or ""), cost.note)))
        label = "" if index else "costliest lines"
        say(_label(label), f"{cost.share:4.0%}  {_place(cost)}  ", plain(cause, "dim"))
        if quote := _quote(cost):
            say(_label(""), f"      {quote}")


def _resources(kernel: KernelProfile) -> dict[str, str]:
    used, occupancy = kernel.resources, kernel.occupancy
    spills = "none"
    if used.scratch_bytes or used.spilled_sgprs:
        spills = (
            f"{used.spilled_vgprs} VGPRs, {used.spilled_sgprs} SGPRs; {used.scratch_bytes:,} bytes "
            f"of scratch a lane, {kernel.bytes.scratch:,} moved"
        )
    return {
        "registers": f"{used.vgprs} VGPRs, {used.sgprs} SGPRs",
        "LDS": f"{used.lds_bytes:,} bytes a workgroup, {kernel.bytes.lds:,} moved",
        "spills": spills,
        "occupancy": f"{occupancy.waves_per_simd:g} of {MI355X.waves_per_simd} waves a SIMD fit, "
        f"limited by {occupancy.limited_by}; "
        f"{occupancy.units_used} of {MI355X.compute_units} compute units, "
        f"{occupancy.rounds} round{'s' if occupancy.rounds > 1 else ''}",
    }


def _counts(kernel: KernelProfile) -> dict[str, str]:
    moved = kernel.bytes
    total, *units = sorted(kernel.instructions.items(), key=lambda pair: -pair[1])
    mix = ", ".join(f"{count:,} {unit.replace('_', ' ')}" for unit, count in units if count)
    return {
        "instructions": f"{total[1]:,} in {kernel.waves:,} waves: {mix}",
        "round trips": f"{kernel.round_trips:,} to memory, one after another",
        "bytes read": f"{_against(moved.read, moved.minimum_read)}; lines bring {moved.from_l2:,} "
        f"from L2, {moved.from_fabric:,} into dies, {moved.from_hbm:,} from HBM",
        "bytes written": f"{_against(moved.written, moved.minimum_written)}; "
        f"{moved.written_back:,} leave L2",
    }


def _efficiency(kernel: KernelProfile) -> dict[str, str]:
    lines, banks, roofline = kernel.coalescing, kernel.bank_conflicts, kernel.roofline
    stalls = sorted(kernel.stalls.items(), key=lambda pair: -pair[1])
    return {
        "coalescing": f"{lines.lines:,} cache lines touched where {lines.fewest_lines:,} would do, "
        f"{lines.scattered_lookups:,} scattered look-ups",
        "bank conflicts": f"{banks.conflict_cycles:,} cycles on top of {banks.cycles:,}"
        if banks.conflict_cycles
        else "none",
        "roofline": f"at {roofline.fraction:.0%} of it: memory needs {roofline.memory_us:.2f} µs, "
        f"MFMAs {roofline.matrix_us:.2f} µs",
        "stalls": ", ".join(
            f"{share:.0%} {STATES[state]}" for state, share in stalls if share >= _SMALLEST_SHARE
        ),
    }


def _print_advice(advice: Sequence[Advice]) -> None:
    for index, each in enumerate(advice):
        place = f"{_place(each)}: " if each.file else ""
        text = f"{index + 1}. {place}{each.message}{_saving(each.saving_us)} [{each.kind}]"
        _print_row("" if index else "what to change", text, "cyan", hanging=3)


def _saving(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    if microseconds < _SMALLEST_SAVING_US:
        return " (other costs hide it for now)"
    return f" (up to {format_time(microseconds, 'estimated')})"


def _print_assembly(assembly: Sequence[Cost]) -> None:
    say(plain(f"\n    {'executed':>10} {'time':>6}  instruction", "dim"))
    place = None
    for cost in assembly:
        if cost.file and _place(cost) != place:
            place = _place(cost)
            say(plain(f"    {'':17}  ; {place}  {_quote(cost)}", "dim"))
        is_costly = cost.share >= _SMALLEST_SHARE / 4
        notes = (STATES.get(cost.mostly or "") if is_costly else None, cost.note)
        note = ", ".join(filter(None, notes))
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


def _against(moved: int, minimum: int) -> str:
    return f"{moved:,}, {moved / minimum:.1f}× the minimum of {minimum:,}" if minimum else "0"


def _trimmed(sizes: Sequence[int]) -> Sequence[int]:
    return _trimmed(sizes[:-1]) if len(sizes) > 1 and sizes[-1] == 1 else sizes


def _place(item: Cost | Advice) -> str:
    return f"{short_path(item.file)}:{item.line}" if item.file else "(no source line)"


def _quote(cost: Cost) -> str:
    lines = _source(cost.file) if cost.file else []
    text = lines[cost.line - 1].strip() if cost.line and cost.line <= len(lines) else ""
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."


@functools.cache
def _source(file: str) -> list[str]:
    try:
        return read_text(Path(file), limit=_SOURCE_LIMIT).split("\n")
    except UsageError:
        return []
