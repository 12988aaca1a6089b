"""A comparison as JSON, CSV and Markdown."""

import csv
import io
import re
from typing import Any

from hipsmith.results import wording
from hipsmith.results.compare import Cell, Comparison, Row
from hipsmith.results.record import SCHEMA


def as_json(comparison: Comparison) -> dict[str, Any]:
    combined = comparison.combined
    return {
        "schema": SCHEMA,
        "timing": None if comparison.mixed else comparison.sides[0].record.timing,
        "mixed": bool(comparison.mixed),
        "ranking_by": comparison.sides[0].record.ranking_by,
        "records": [
            {
                "name": side.label,
                "id": side.record.id,
                "created": side.record.created,
                "sha256": side.record.submission.sha256,
                "passed": side.record.passed,
                "timing": side.record.timing,
                "device": side.record.device,
                "phase": phase,
                "stale": side.stale is not None,
            }
            for side, phase in zip(comparison.sides, comparison.phases, strict=True)
        ],
        "cases": [{"args": row.args, **_row_json(row)} for row in comparison.rows],
        "score": _row_json(comparison.score),
        "combined_us": combined.mean_us if combined else None,
        "warnings": comparison.notes,
    }


def _row_json(row: Row) -> dict[str, Any]:
    best = row.best.side.label if row.best else None
    return {"times": [_cell_json(cell) for cell in row.cells], "best": best}


def _cell_json(cell: Cell) -> dict[str, Any]:
    time, ratio = cell.time, cell.ratio
    return {
        "name": cell.side.label,
        "timing": cell.side.record.timing,
        "mean_us": time.mean_us if time else None,
        "range_us": time.range_us if time else None,
        "partial": cell.partial,
        "trimmed": bool(time and time.trimmed),
        "absent": None if time else cell.absent,
        "ratio": ratio.value if ratio else None,
        "interval": ratio.interval if ratio else None,
        "verdict": ratio.verdict if ratio else None,
    }


def as_csv(comparison: Comparison) -> str:
    """One line for each case and side, which suits pivot tables and any number of sides."""
    lines = [
        _csv_line(comparison, row, column)
        for row in [*comparison.rows, comparison.score]
        for column in range(len(comparison.sides))
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(lines[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in line.items()} for line in lines)
    return text.getvalue()


def _csv_line(comparison: Comparison, row: Row, column: int) -> dict[str, object]:
    cell = row.cells[column]
    fields = _cell_json(cell)
    low_us, high_us = fields["range_us"] or (None, None)
    ratio_low, ratio_high = fields["interval"] or (None, None)
    return {
        "case": row.label,
        "name": cell.side.label,
        "mean_us": fields["mean_us"],
        "timing": fields["timing"],
        "device": cell.side.record.device,
        "phase": comparison.phases[column],
        "low_us": low_us,
        "high_us": high_us,
        "ratio": fields["ratio"],
        "ratio_low": ratio_low,
        "ratio_high": ratio_high,
        "verdict": fields["verdict"] or fields["absent"],
        "best": cell is row.best,
        "partial": cell.partial,
        "trimmed": fields["trimmed"],
        "stale": cell.side.stale is not None,
        "mixed": bool(comparison.mixed),
    }


def _inert(value: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        text = wording.printable(value)
        return f"'{text}" if re.match(r"\s*[-=+@]|[\t\n]", text) else text
    return value


def as_markdown(comparison: Comparison) -> str:
    blocks = [_escape(line) for line in wording.heading(comparison)]
    for column in range(1, len(comparison.sides)):
        table = [
            _markdown_row([" ".join(name) for name in wording.column_names(comparison, column)]),
            "|---|--:|--:|--:|---|---|",
            *(_markdown_row(wording.columns(row, column)) for row in comparison.rows),
            _markdown_row(wording.columns(comparison.score, column), emphasis="**"),
        ]
        blocks.append("\n".join(table))
    winners = wording.winners(comparison)
    blocks += [
        _bullets(wording.footnotes(comparison)),
        _escape(wording.combination(comparison) or ""),
        _bullets([f"{name}: {'; '.join(winners[name])}" for name in winners if len(winners) > 1]),
        *(f"**Warning:** {_escape(note)}" for note in comparison.notes),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _markdown_row(texts: list[str], emphasis: str = "") -> str:
    cells = (f"{emphasis}{_escape(text)}{emphasis}" if text else "" for text in texts)
    return f"| {' | '.join(cells)} |"


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {_escape(line)}" for line in lines)


def _escape(text: str) -> str:
    one_line = " ".join(wording.printable(text).split())
    return re.sub(r"[\\`*_\[\]<>|~&#$@]|^[-+]", r"\\\g<0>", one_line)
