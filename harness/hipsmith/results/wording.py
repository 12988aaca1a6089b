"""A comparison in words, so that the terminal, Markdown and HTML all say the same thing."""

import re
from collections.abc import Sequence

from hipsmith.results.compare import Cell, Comparison, Row
from hipsmith.results.noise import Ratio

# Control codes but tab and newline, bidirectional overrides, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out whatever a terminal would obey instead of showing."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def kind_of(timing: str | None, phase: str, device: str | None) -> str:
    """Such as `leaderboard times (ranked) on MI355X`."""
    protocol = " (ranked)" if phase == "ranked" else ""
    place = f" {'for an' if timing == 'estimated' else 'on'} {device}" if device else ""
    return f"{timing or 'unlabelled'} times{protocol}{place}"


def kinds(comparison: Comparison) -> list[str]:
    pairs = zip(comparison.sides, comparison.phases, strict=True)
    return [kind_of(side.record.timing, phase, side.record.device) for side, phase in pairs]


def heading(comparison: Comparison) -> list[str]:
    """What the times are: one line, or a warning and a line for each side."""
    if not comparison.mixed:
        kind = kinds(comparison)[0]
        return [f"{kind[0].upper()}{kind[1:]}, in µs"]
    pairs = zip(comparison.sides, kinds(comparison), strict=True)
    return [
        f"Mixed records, in µs: they differ in {' and in '.join(comparison.mixed)}",
        *(f"{side.label}: {kind}" for side, kind in pairs),
    ]


def column_names(
    comparison: Comparison, column: int, names: Sequence[str] | None = None
) -> list[tuple[str, str]]:
    """Two lines over each column of the table of one side against the baseline."""
    sides = [comparison.sides[0], comparison.sides[column]]
    timings = [side.record.timing or "unlabelled" for side in sides]
    return [
        ("", "case"),
        *zip(names or [side.label for side in sides], timings, strict=True),
        ("mixed" if comparison.mixed else "", "ratio"),
        ("", "range") if "estimated" in timings else ("95%", "interval"),
        ("", "verdict"),
    ]


def columns(row: Row, column: int) -> list[str]:
    cell = row.cells[column]
    return [row.label, time_text(row.cells[0]), time_text(cell), *ratio_texts(cell.ratio)]


def time_text(cell: Cell) -> str:
    if cell.time is None:
        return cell.absent
    return f"{cell.time.mean_us:.2f}{'*' * cell.partial}{'†' * cell.time.trimmed}"


def ratio_texts(ratio: Ratio | None) -> list[str]:
    if ratio is None:
        return ["", "", ""]
    interval = "{:.3f}–{:.3f}".format(*ratio.interval) if ratio.interval else ""
    return [f"{ratio.value:.3f}", interval, ratio.verdict]


def ranges(comparison: Comparison) -> list[str]:
    """How far each estimated score moves as the model's unmeasured constants vary."""
    return [
        "{}: {:.2f} µs estimated, between {:.2f} and {:.2f}".format(
            cell.side.label, cell.time.mean_us, *cell.time.range_us
        )
        for cell in comparison.score.cells
        if cell.time and cell.time.range_us
    ]


def footnotes(comparison: Comparison) -> list[str]:
    marks = {
        "*": "partial: leaves out work done by torch or a stand-in, so it is never the best",
        "†": "without a few wild samples, which the record's own mean counts",
    }
    shown = "".join(time_text(cell) for row in comparison.rows for cell in row.cells)
    return [f"{mark} {text}" for mark, text in marks.items() if mark in shown] + ranges(comparison)


def winners(comparison: Comparison) -> dict[str, list[str]]:
    """The shapes at which each side is the best."""
    shapes: dict[str, list[str]] = {}
    for row in comparison.rows:
        if row.best:
            shapes.setdefault(row.best.side.label, []).append(row.label)
    return shapes


def combination(comparison: Comparison) -> str | None:
    """What taking the best side for each shape would give."""
    combined, best, shapes = comparison.combined, comparison.score.best, winners(comparison)
    if combined is None:
        return None
    if len(shapes) == 1:
        return f"No shape has a better variant than {next(iter(shapes))}."
    timing = comparison.sides[0].record.timing or "unlabelled"
    gain = ""
    if best and best.time:
        gain = f", {1 - combined.mean_us / best.time.mean_us:.1%} below {best.side.label}"
    return f"The best for each shape would give {combined.mean_us:.2f} µs {timing}{gain}."
