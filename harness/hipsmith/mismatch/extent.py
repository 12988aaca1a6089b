"""How far the errors reach: over one part of the output, or a little over all of it."""

import math

import numpy as np

from hipsmith.mismatch.comparison import Comparison, count_in_cells
from hipsmith.mismatch.wording import Mask, first_few, spans

FEWEST = 4  # wrong elements; fewer have no shape
DENSE = 0.5  # the share of a region that must be wrong; some elements are right by chance
CHANCE = 1e-3  # that scattered errors would spare the rest of the output
CELLS = ((16, 16), (8, 16), (4, 16), (16, 4), (4, 4), (1, 16), (1, 4), (4, 1))

# The largest error that counts as small, as a share of the values' size. A term that is missing
# from a long sum costs a few percent too, so more is allowed once a trace has ruled that out.
SMALL, SMALL_IF_TRACED = 0.02, 0.25


def find_region(wrong: Mask) -> str | None:
    """Such as `rows 16-19 (4 of 20), in every column`."""
    if wrong.sum() < FEWEST:
        return None
    rows, columns = np.any(wrong, axis=1), np.any(wrong, axis=0)
    lines = np.outer(rows, columns)
    # What shows that the rest is spared is a whole row, or else a whole column.
    spared = int(columns.sum()) if not rows.all() else len(rows)
    tiles = [(_cover(wrong, *cell), cell) for cell in CELLS]
    fitting = [
        (cover, cell)
        for cover, cell in tiles
        if _is_region(wrong, cover, min(cell[0], len(rows)) * min(cell[1], len(columns)))
    ]
    tightest = min((int(cover.sum()) for cover, _ in fitting), default=wrong.size)
    if _is_region(wrong, lines, spared) and 0.9 * lines.sum() <= tightest:
        return _describe_lines(rows, columns)
    return next((_describe_tiles(c) for c, _ in fitting if 0.9 * c.sum() <= tightest), None)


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


def _is_region(wrong: Mask, cover: Mask, cell_size: int) -> bool:
    """Whether too many cells are wholly right for errors that are merely scattered."""
    inside, spared = int(cover.sum()), int((~cover).sum())
    if not spared or wrong.sum() < DENSE * inside:
        return False
    cells, spared_cells = wrong.size / cell_size, spared / cell_size
    by_chance = cells * (1 - wrong.mean()) ** cell_size
    # Chernoff's bound on a Poisson count. Errors by row or column spare cells together, hence 4.
    if spared_cells <= 4 * by_chance:
        return bool(wrong.sum() >= 0.9 * inside and inside <= spared)
    return by_chance == 0 or spared_cells * math.log(math.e * by_chance / spared_cells) < math.log(
        CHANCE
    )


def _describe_lines(rows: Mask, columns: Mask) -> str:
    parts = [_lines("row", rows), _lines("column", columns)]
    return " and ".join(filter(None, parts))


def _lines(noun: str, hit: Mask) -> str:
    if hit.all():
        return ""
    for period in range(2, len(hit) // 3 + 1):
        if np.array_equal(hit[period:], hit[:-period]):
            return f"{noun}s {spans(hit[:period]).partition(' (')[0]} of every {period}"
    return f"{noun}s {spans(hit)}"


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
