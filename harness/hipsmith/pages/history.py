"""The history as a page: for each kind of time, the scores in the order of their runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from hipsmith.pages.page import Axis, render
from hipsmith.results.listing import Group
from hipsmith.results.store import IndexEntry

MOST_RUNS = 1000  # in one plot, the latest
MOST_ROWS = 20  # in a table
_COLOURS = 10  # for the best names; all others are grey


@dataclass(frozen=True)
class Point:
    entry: IndexEntry
    x: float  # in percent
    y: float
    best_y: float  # of the best score up to this run


@dataclass(frozen=True)
class Plot:
    group: Group
    axis: Axis
    points: list[Point]
    colours: dict[str, int]  # by name


def history_page(leaderboard: str, groups: Sequence[Group]) -> str:
    return render(
        "history.html",
        f"History of {leaderboard}",
        plots=[_plot(group) for group in groups if group.is_ranked],
        unranked=[group for group in groups if not group.is_ranked],
        most_rows=MOST_ROWS,
    )


def _plot(group: Group) -> Plot:
    runs = sorted(group.entries, key=lambda entry: (entry.created, entry.file))
    scores = [entry.score_us or 0 for entry in runs]
    shown = list(zip(runs, scores, accumulate(scores, min), strict=True))[-MOST_RUNS:]
    axis = Axis.covering([each for _, score, best in shown for each in (score, best)])
    points = [
        Point(entry, round(100 * (index + 0.5) / len(shown), 2), axis.up(score), axis.up(best))
        for index, (entry, score, best) in enumerate(shown)
    ]
    names = list(dict.fromkeys(entry.name for entry in group.entries))[:_COLOURS]
    return Plot(group, axis, points, {name: index for index, name in enumerate(names, start=1)})
