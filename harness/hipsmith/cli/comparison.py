"""Printing a comparison."""

from collections.abc import Sequence

from rich.text import Text

from hipsmith.cli.output import console, plain, say
from hipsmith.cli.records import aligned
from hipsmith.results import wording
from hipsmith.results.compare import Comparison

_VERDICT_STYLES = {"faster": "green", "slower": "red"}
_FIGURES = (1, 2, 3)  # the columns that are aligned to the right


def print_comparison(comparison: Comparison) -> None:
    first, *rest = wording.heading(comparison)
    console().print(plain(first, "bold yellow" if comparison.mixed else "bold"))
    for line in rest:
        say(f"  {line}")
    for column in range(1, len(comparison.sides)):
        say()
        for text in _table(comparison, column):
            say(text)

    combination, winners = wording.combination(comparison), wording.winners(comparison)
    summary = [*wording.footnotes(comparison), *([combination] if combination else [])]
    if summary:
        console().print(plain("\n" + "\n".join(summary)))
    if combination and len(winners) > 1:
        best = [(row.label, row.best.side.label) for row in comparison.rows if row.best]
        for text in aligned([[plain(shape), plain(name)] for shape, name in best]):
            say("  ", text)


def _table(comparison: Comparison, column: int) -> list[Text]:
    """One side against the baseline. Names too long for the terminal go into a key above it."""
    names = [comparison.sides[0].label, comparison.sides[column].label]
    lines = _lay_out(comparison, column, names)
    if max(line.cell_len for line in lines) <= console().width:
        return lines
    key = [plain(f"{letter}: {name}") for letter, name in zip("AB", names, strict=True)]
    return key + _lay_out(comparison, column, "AB")


def _lay_out(comparison: Comparison, column: int, names: Sequence[str]) -> list[Text]:
    headers = wording.column_names(comparison, column, names)
    rows = [[plain(header[level], "dim") for header in headers] for level in (0, 1)]
    for row in [*comparison.rows, comparison.score]:
        *texts, verdict = wording.columns(row, column)
        weight = "bold" if row is comparison.score else ""
        style = f"{weight} {_VERDICT_STYLES.get(verdict, '')}"
        rows.append([*(plain(text, weight) for text in texts), plain(verdict, style)])
    lines = aligned(rows, right=_FIGURES)
    too_wide = max(line.cell_len for line in lines) > console().width
    return aligned(rows, right=_FIGURES, gap=1) if too_wide else lines
