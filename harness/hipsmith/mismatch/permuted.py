"""The right values in the wrong places.

One value proves nothing, as bfloat16 has so few. So the output is cut into vectors in several
ways (rows, columns, places in a tile, tiles, short runs), and each wrong vector must equal one
expected vector, and only one.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hipsmith.mismatch.comparison import Comparison
from hipsmith.mismatch.wording import Indices, first_few, named_span

SHORTEST = 4  # values in a vector
FIRST, SPREAD = 64, 64  # wrong vectors that are looked up: the first ones, and some from all over
TILES = ((16, 16), (32, 32), (16, 32), (16, 64), (32, 64), (64, 64))

Sources = dict[int, int]  # for a wrong vector, the expected one that it holds


def find_permutation(comparison: Comparison) -> str | None:
    for vectors, describe in _cuts(comparison):
        if vectors.shape[1] >= SHORTEST and (sources := _sources(comparison, vectors)):
            return describe(sources)
    return None


def _cuts(comparison: Comparison) -> Iterator[tuple[Indices, Callable[[Sources], str]]]:
    """Flat indices, a vector to a row, each with the words for its mapping."""
    rows, columns = comparison.got.shape
    flat = np.arange(rows * columns).reshape(rows, columns)
    yield flat, lambda sources: _lines("row", sources)
    yield flat.T, lambda sources: _lines("column", sources)

    tiles = [(min(height, rows), width) for height, width in TILES if width <= columns]
    for height, width in dict.fromkeys(tiles):
        places = _tiles(flat, height, width).T
        yield places, lambda sources, tile=(height, width): _within(tile, sources)  # type: ignore[misc]
    for height, width in ((16, 16), (4, 16), (1, 16), (1, 4), (4, 1)):
        if height <= rows and width <= columns:
            blocks = _tiles(flat, height, width)
            yield blocks, lambda sources, blocks=blocks: _blocks(blocks, columns, sources)  # type: ignore[misc]


def find_transposition(comparison: Comparison) -> str | None:
    got, want = comparison.got, comparison.want
    if comparison.count >= SHORTEST and comparison.close(got.ravel(), want.T.ravel()).all():
        return "the output is transposed: it holds the expected values column after column"
    return None


def _tiles(flat: Indices, height: int, width: int) -> Indices:
    """The whole tiles, one to a row."""
    down, across = flat.shape[0] // height, flat.shape[1] // width
    whole = flat[: down * height, : across * width].reshape(down, height, across, width)
    return whole.swapaxes(1, 2).reshape(down * across, height * width)


def _sources(comparison: Comparison, vectors: Indices) -> Sources | None:
    # A wrong index often leaves holes too. They are no evidence either way.
    suspect = (comparison.wrong & ~comparison.blank).ravel()
    held = suspect[vectors]
    wrong = np.flatnonzero(held.any(axis=1))
    if len(wrong) == 0 or 2 * held.sum() < suspect.sum():
        return None
    spread = wrong[np.linspace(0, len(wrong) - 1, SPREAD).astype(int)]
    got, want = comparison.got.ravel(), comparison.want.ravel()
    leading = want[vectors[:, 0]]
    sources = {}
    for vector in np.union1d(wrong[:FIRST], spread).tolist():
        values = got[vectors[vector]]
        candidates = np.flatnonzero(comparison.close(values[0], leading))
        for part in (slice(SHORTEST), slice(None)):
            fits = comparison.close(values[part], want[vectors[candidates, part]])
            candidates = candidates[np.all(fits, axis=1)]
        if len(candidates) != 1:
            return None
        sources[vector] = int(candidates[0])
    return sources


def _lines(noun: str, sources: Sources) -> str:
    runs: list[list[int]] = []  # the first line, its source and the length
    for line, source in sources.items():
        if runs and (line - runs[-1][2], source - runs[-1][2]) == tuple(runs[-1][:2]):
            runs[-1][2] += 1
        else:
            runs.append([line, source, 1])
    return first_few(
        (
            f"{named_span(noun, line, line + length)} hold{'s' if length == 1 else ''} "
            f"{named_span(noun, source, source + length)}"
            for line, source, length in runs
        ),
        4,
    )


def _within(tile: tuple[int, int], sources: Sources) -> str:
    height, width = tile
    moves = {divmod(place, width): divmod(source, width) for place, source in sources.items()}
    if all(place == source[::-1] for place, source in moves.items()):
        return f"each {width}×{width} tile is transposed"
    listed = (f"{list(place)} holds {list(source)}" for place, source in moves.items())
    return f"in each {height}×{width} tile, {first_few(listed, 4)}"


def _blocks(blocks: Indices, columns: int, sources: Sources) -> str:
    def name(block: int) -> str:
        first, last = (divmod(int(flat), columns) for flat in blocks[block, [0, -1]])
        sides = zip(first, last, strict=True)
        return f"[{', '.join(str(a) if a == b else f'{a}:{b + 1}' for a, b in sides)}]"

    return first_few(
        (f"{name(block)} holds {name(source)}" for block, source in sources.items()), 3
    )
