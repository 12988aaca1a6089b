"""A comparison as one HTML file: no script, and nothing fetched.

The plots are inline SVG placed in percentages, so they fit any width; this module does their
arithmetic, and page.html their markup.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

import jinja2

from hipsmith import __version__
from hipsmith.results import wording
from hipsmith.results.compare import Comparison, Row

_BINS = 48
_SHOWN_SHARE = 0.97
_STEPS = (1, 2, 5, 10)


@dataclass(frozen=True)
class Axis:
    """A linear scale that starts and ends on round numbers."""

    ticks: list[float]

    @classmethod
    def covering(cls, values: Sequence[float]) -> "Axis":
        low, high = min(values), max(values)
        rough = max(high - low, high / 50) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in _STEPS if unit * factor * 1.001 >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([index * step for index in range(first, last + 1)])

    def at(self, value: float) -> float:
        """The place of `value`, in percent of the width."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Histogram:
    """One case's samples. Each side has (left edge, height) pairs in percent."""

    row: Row
    axis: Axis
    bars: list[list[tuple[float, float]]]


def as_html(comparison: Comparison) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    template = resources.files("hipsmith.results").joinpath("page.html").read_text("utf-8")
    rows = [*comparison.rows, comparison.score]
    cells = [cell for row in rows for cell in row.cells]
    times = [max(cell.time.range_us or [cell.time.mean_us]) for cell in cells if cell.time]
    ratios = [end for c in cells if c.ratio for end in c.ratio.interval or [c.ratio.value]]
    page = environment.from_string(template).render(
        comparison=comparison,
        rows=rows,
        wording=wording,
        time_axis=Axis.covering([0, *times]),
        ratio_axis=Axis.covering([0.98, 1.02, *ratios]),
        histograms=[_histogram(row) for row in rows if any(c.samples_us for c in row.cells)],
        bin_width=100 / _BINS,
        version=__version__,
    )
    return wording.printable(page) + "\n"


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
