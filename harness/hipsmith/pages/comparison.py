"""A comparison as a page: tables, and plots of ratios, times and samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hipsmith.pages.page import Axis, render
from hipsmith.results import shape_of, wording
from hipsmith.results.compare import Comparison, Row

if TYPE_CHECKING:  # the timing stage is slow to import
    from hipsmith.timing.contrast import Explanation

_BINS = 48
_SHOWN_SHARE = 0.97


@dataclass(frozen=True)
class Histogram:
    """One case's samples. Each side has (left edge, height) pairs in percent."""

    row: Row
    axis: Axis
    bars: list[list[tuple[float, float]]]


def comparison_page(comparison: Comparison, explanations: "Sequence[Explanation]") -> str:
    rows = [*comparison.rows, comparison.score]
    cells = [cell for row in rows for cell in row.cells]
    times = [max(cell.time.range_us or [cell.time.mean_us]) for cell in cells if cell.time]
    ratios = [end for c in cells if c.ratio for end in c.ratio.interval or [c.ratio.value]]
    return render(
        "comparison.html",
        " vs ".join(side.label for side in comparison.sides),
        comparison=comparison,
        rows=rows,
        explanations=[(shape_of(each.args), each.differences()) for each in explanations],
        wording=wording,
        time_axis=Axis.covering([0, *times]),
        ratio_axis=Axis.covering([0.98, 1.02, *ratios]),
        histograms=[_histogram(row) for row in rows if any(c.samples_us for c in row.cells)],
        bin_width=100 / _BINS,
    )


def _histogram(row: Row) -> Histogram:
    samples = [cell.samples_us for cell in row.cells if cell.samples_us]
    # One wild sample would squeeze all others into a bin, so the last bin takes the far tail.
    high = max(sorted(each)[int(_SHOWN_SHARE * (len(each) - 1))] for each in samples)
    axis = Axis.covering([min(map(min, samples)), high or 1.0])
    return Histogram(row, axis, [_bars(cell.samples_us, axis) for cell in row.cells])


def _bars(samples: list[float], axis: Axis) -> list[tuple[float, float]]:
    counts = Counter(min(int(axis.at(sample) / 100 * _BINS), _BINS - 1) for sample in samples)
    tallest = max(counts.values(), default=1)
    return [
        (round(100 * index / _BINS, 2), round(max(100 * count / tallest, 4), 1))
        for index, count in sorted(counts.items())
    ]
