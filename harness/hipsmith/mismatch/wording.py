"""Sets of indices in few words."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

SHOWN = 5
LONGEST_PERIOD = 2048

Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]


def first_few(items: Iterable[str], count: int = SHOWN, separator: str = ", ") -> str:
    shown = list(itertools.islice(items, count + 1))
    return separator.join(shown[:count] + (["..."] if len(shown) > count else []))


def runs(indices: Indices) -> list[tuple[int, int]]:
    """Sorted, distinct indices as half-open ranges."""
    pieces = np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1)
    return [(int(piece[0]), int(piece[-1]) + 1) for piece in pieces if len(piece)]


def span(start: int, stop: int) -> str:
    return str(start) if stop == start + 1 else f"{start}-{stop - 1}"


def named_span(noun: str, start: int, stop: int) -> str:
    """Such as `row 3` or `rows 4-7`."""
    return f"{noun}{'s' if stop > start + 1 else ''} {span(start, stop)}"


def spans(hit: Mask) -> str:
    """Such as `0-3, 8 (5 of 16)`."""
    if hit.all():
        return f"all {len(hit):,}"
    listed = first_few(span(*run) for run in runs(np.flatnonzero(hit)))
    return f"{listed} ({int(hit.sum()):,} of {len(hit):,})"


def lines(noun: str, hit: Mask) -> str:
    """Such as `row 19`, `rows 0-3, 8` or `columns 16-31 of every 64`."""
    period = period_of(hit)
    stretches = runs(np.flatnonzero(hit[:period]))
    plural = "s" if hit[:period].sum() > 1 else ""
    repeats = f" of every {period}" if period else ""
    return f"{noun}{plural} {first_few(span(*run) for run in stretches)}{repeats}"


def period_of(hit: Mask) -> int | None:
    periods = range(2, min(len(hit) // 2, LONGEST_PERIOD) + 1)
    return next((each for each in periods if np.array_equal(hit[each:], hit[:-each])), None)


def slices(name: str, coordinates: Sequence[Indices], width: int = 1) -> str:
    """Such as `A[0, 384:512]`. Each element covers `width` places of the last dimension."""
    *outer, last = (np.ravel(each) for each in coordinates)
    points = np.unique(np.stack([*outer, last // width], axis=1), axis=0)
    found = []
    for prefix, group in itertools.groupby(points.tolist(), lambda point: point[:-1]):
        for start, stop in runs(np.array([point[-1] for point in group])):
            start, stop = start * width, stop * width
            part = str(start) if stop == start + 1 else f"{start}:{stop}"
            found.append(f"[{', '.join([*map(str, prefix), part])}]")
    return name + first_few(found, 2, " + ")
