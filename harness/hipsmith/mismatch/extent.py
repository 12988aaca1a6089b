"""How far the errors reach: over one part of the output, or a little over all of it."""

import math

import numpy as np

from hipsmith.mismatch.comparison import Comparison, count_in_cells
from hipsmith.mismatch.wording import Mask, first_few, lines, period_of, runs

FEWEST = 4  # wrong elements; fewer have no shape
DENSE = 0.5  # the share of a region that must be wrong; some elements are right by chance
SPARED = 16  # elements that must lie outside it
CELLS = ((16, 16), (8, 16), (4, 16))

# The largest error that counts as small, as a share of the values' size. A term that is missing
# from a long sum costs a few percent too, so more is allowed once a trace has ruled that out.
SMALL, SMALL_IF_TRACED = 0.02, 0.3


def find_region(wrong: Mask) -> str | None:
    """Such as `rows 16-19`. Errors that depend on the data spare rows or columns at random."""
    if wrong.sum() < FEWEST:
        return None
    rows, columns = (_regular(np.any(wrong, axis=axis)) for axis in (1, 0))
    covers = [np.outer(rows, columns), *(_cover(wrong, *cell) for cell in CELLS)]
    fitting = [
        cover for cover in covers if (~cover).sum() >= SPARED and wrong.sum() >= DENSE * cover.sum()
    ]
    if not fitting:
        return None
    tightest = min(int(cover.sum()) for cover in fitting)
    chosen = next(cover for cover in fitting if 0.9 * cover.sum() <= tightest)
    if chosen is not covers[0]:
        return _describe_tiles(chosen)
    sides = ("row", rows), ("column", columns)
    return " and ".join(lines(noun, hit) for noun, hit in sides if not hit.all())


def find_rounding(comparison: Comparison, *, inputs_are_right: bool) -> str | None:
    error, magnitude = comparison.error.astype(np.float64), comparison.magnitude
    typical, off = float(np.sqrt(np.mean(error**2))), error > 0
    is_small = typical <= (SMALL_IF_TRACED if inputs_are_right else SMALL) * magnitude
    is_everywhere = (
        min(np.any(off, axis=0).mean(), np.any(off, axis=1).mean(), 2 * off.mean()) > 0.5
    )
    if not (is_small and is_everywhere and error.max() <= 20 * typical):
        return None
    return (
        f"small errors everywhere, typically {typical:.3g}, which is {typical / magnitude:.2%} of "
        f"the values' size; the largest is {error.max():.3g}"
    )


def _cover(wrong: Mask, height: int, width: int) -> Mask:
    cells = count_in_cells(wrong, height, width) > 0
    return cells.repeat(height, axis=0).repeat(width, axis=1)[: wrong.shape[0], : wrong.shape[1]]


def _regular(hit: Mask) -> Mask:
    """The lines that were hit, widened until they repeat or form at most two stretches."""
    for width in (1, 4, 16):
        wide: Mask = _cover(hit[None], 1, width)[0]
        is_simple = len(runs(np.flatnonzero(wide))) <= 2 or period_of(wide)
        if is_simple and hit.sum() >= 0.8 * wide.sum():
            return wide
    return np.ones_like(hit)


def _describe_tiles(cover: Mask) -> str:
    """The tiles are the largest whose edges fit those of the cover."""
    height, width = (
        math.gcd(*(np.flatnonzero(np.any(np.diff(cover, axis=axis), axis=1 - axis)) + 1).tolist())
        or cover.shape[axis]
        for axis in (0, 1)
    )
    tiles = cover[::height, ::width]
    corners = (f"[{row * height}, {column * width}]" for row, column in np.argwhere(tiles))
    return (
        f"{int(tiles.sum()):,} of {tiles.size:,} tiles of {height}×{width}, at {first_few(corners)}"
    )
