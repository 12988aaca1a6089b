"""An output beside the expected one: how many elements differ, by how much, and where."""

import functools
import itertools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hipsmith.mismatch.wording import SHOWN, Mask, first_few, span, spans
from hipsmith.tensors import tensors_in
from hipsmith.workspace import Tolerance

TILE = 16  # the side of the smallest matrix instruction
MOST_SORTED = 2**20  # errors; of more, a sample gives the quartiles
MAP_ROWS, MAP_COLUMNS = 8, 64
ALL_ZEROS = "the output is all zeros"
USUAL_TOLERANCE = Tolerance(rtol=1e-2, atol=1e-2)

Values = NDArray[np.float32]


class Comparison:
    """Two tensors of one shape, as matrices: the last dimension is the columns."""

    def __init__(self, output: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance) -> None:
        self.shape, self.tolerance = tuple(expected.shape) or (1,), tolerance
        got, want = (each.detach().cpu().reshape(-1, self.shape[-1]) for each in (output, expected))
        # The server evaluates the bound in the reference's dtype, which decides close calls.
        magnitude = (want if want.element_size() > 1 else want.float()).abs()
        bound = (tolerance.atol + tolerance.rtol * magnitude).float()
        got, want = got.to(torch.float32, copy=True), want.float()
        same = (got == want) | (got.isnan() & want.isnan())
        error = (got - want).abs().nan_to_num(torch.inf, torch.inf).masked_fill(same, 0)
        self.got: Values = got.numpy()
        self.want: Values = want.numpy()
        self.error: Values = error.numpy()
        self.excess: Values = (error / bound).nan_to_num(torch.inf).masked_fill(same, 0).numpy()
        self.wrong: Mask = self.excess > 1
        self.count = int(self.wrong.sum())

    @property
    def is_all_zeros(self) -> bool:
        return not self.got.any()

    @functools.cached_property
    def blank(self) -> Mask:
        """NaN and zero usually mean that nothing was computed, rather than something wrong."""
        blank: Mask = np.isnan(self.got) | (self.got == 0)
        return blank

    @functools.cached_property
    def magnitude(self) -> float:
        """The root mean square of the expected values."""
        finite = self.want[np.isfinite(self.want)].astype(np.float64)
        return float(np.sqrt(np.mean(finite**2))) if finite.size else 0.0

    def close(self, got: Values, want: Values) -> Mask:
        close: Mask = np.abs(got - want) <= self.tolerance.atol + self.tolerance.rtol * np.abs(want)
        return close

    def index(self, flat: int) -> tuple[int, ...]:
        return tuple(int(part) for part in np.unravel_index(flat, self.shape))

    def typical(self, among: Mask, *, last: bool = False) -> int:
        """The first or last of these elements whose error is at least their median."""
        finite = among & np.isfinite(self.error)
        among = finite if finite.any() else among
        errors = np.sort(self.error[among])
        return int(
            np.flatnonzero(among & (self.error >= errors[len(errors) // 2]))[-1 if last else 0]
        )

    def describe(self) -> str:
        tolerance, size = self.tolerance, self.wrong.size
        worst = torch.from_numpy(self.excess).flatten().topk(min(self.count, SHOWN)).indices
        lines = [
            f"{self.count:,} of {size:,} elements differ ({self.count / size:.2%}) "
            f"by more than {tolerance.atol:g} + {tolerance.rtol:g} × |expected|",
            *([ALL_ZEROS] if self.is_all_zeros else _telltale_values(self.got[self.wrong])),
            "worst:",
            *map(self._element, worst.tolist()),
            *self._typical_errors(),
            *_map(self.wrong),
            *_locate(self.wrong),
        ]
        return "\n".join(lines)

    def _element(self, flat: int) -> str:
        got, want = self.got.flat[flat], self.want.flat[flat]
        return f"  {list(self.index(flat))} is {got:.6g}, expected {want:.6g}"

    def _typical_errors(self) -> list[str]:
        """The worst in proportion lie near zero, and say little about the rest."""
        finite = np.flatnonzero(self.wrong & np.isfinite(self.error))
        if len(finite) <= SHOWN:
            return []
        finite = finite[:: 1 + len(finite) // MOST_SORTED]
        ordered = finite[np.argsort(self.error.flat[finite])]
        quartiles = [int(ordered[len(ordered) * quarter // 4]) for quarter in (1, 2, 3)]
        return [
            f"typical: off by {self.error.flat[quartiles[1]]:.3g}, "
            f"where the expected values are about ±{self.magnitude:.3g}",
            *map(self._element, quartiles),
        ]


def compare(output: Any, expected: Any, tolerance: Tolerance) -> list[Comparison | str]:
    """For each tensor a comparison, or in its place what keeps the two from being compared."""
    got, wanted = list(tensors_in(output)), list(tensors_in(expected))
    if len(got) != len(wanted):
        due = "a tensor is" if len(wanted) == 1 else f"{len(wanted)} tensors are"
        return [f"custom_kernel returned {_kind_of(output, len(got))}, where {due} expected"]
    return [
        Comparison(first, second, tolerance)
        if first.shape == second.shape
        else f"the output's shape is {tuple(first.shape)}, not {tuple(second.shape)}"
        for first, second in zip(got, wanted, strict=True)
    ]


def describe_mismatch(output: Any, expected: Any, tolerance: Tolerance) -> str:
    """What is wrong with `output`, or nothing if this tolerance finds no fault in it."""
    reports = [
        each if isinstance(each, str) else each.describe() if each.count else ""
        for each in compare(output, expected, tolerance)
    ]
    if len(reports) == 1:
        return reports[0]
    return "\n".join(f"output {index}: {text}" for index, text in enumerate(reports) if text)


def count_in_cells(mask: Mask, height: int, width: int) -> NDArray[np.int64]:
    """Cells at the lower and right edges may be smaller."""
    strips = np.add.reduceat(mask, range(0, mask.shape[1], width), axis=1, dtype=np.int64)
    counts: NDArray[np.int64] = np.add.reduceat(strips, range(0, mask.shape[0], height), axis=0)
    return counts


def _kind_of(output: Any, tensors: int) -> str:
    kind = type(output)
    if output is None or isinstance(output, torch.Tensor):
        return "None" if output is None else "one tensor"
    name = f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
    return f"a {name} of {tensors} tensor{'s' if tensors > 1 else ''}" if tensors else name


def _telltale_values(values: Values) -> list[str]:
    kinds = {"NaN": np.isnan(values), "infinite": np.isinf(values), "zero": values == 0}
    counts = [f"{int(mask.sum()):,} {name}" for name, mask in kinds.items() if mask.any()]
    return [f"among them: {', '.join(counts)}"] if counts else []


def _map(wrong: Mask) -> list[str]:
    """Cells have a power of two for each side, so that they line up with a kernel's tiles."""
    rows, columns = wrong.shape
    height = 1 << ((rows - 1) // MAP_ROWS).bit_length()
    width = 1 << ((columns - 1) // MAP_COLUMNS).bit_length()
    counts = count_in_cells(wrong, height, width)
    sizes = count_in_cells(np.ones_like(wrong), height, width)
    marks = np.where(counts == 0, ".", np.where(2 * counts > sizes, "#", "+"))
    lines, start = [f"map, {height}×{width} to a mark (. right, + some wrong, # mostly wrong):"], 0
    for text, alike in itertools.groupby("".join(row) for row in marks):
        stop = min(start + height * len(list(alike)), rows)
        lines.append(f"  {span(start, stop):>{2 * len(str(rows)) + 1}} {text}")
        start = stop
    return lines


def _locate(wrong: Mask) -> list[str]:
    rows, columns = wrong.shape
    padded = np.pad(wrong, ((0, -rows % TILE), (0, -columns % TILE)))
    blocks = padded.reshape(-1, TILE, padded.shape[1] // TILE, TILE)
    tiles = np.any(blocks, axis=(1, 3))
    hit = (f"({row}, {column})" for row, column in np.argwhere(tiles))
    listed = "" if tiles.all() else f": {first_few(hit)}"
    return [
        f"rows: {spans(np.any(wrong, axis=1))}",
        f"columns: {spans(np.any(wrong, axis=0))}",
        f"{TILE}×{TILE} tiles: {int(tiles.sum()):,} of {tiles.size:,}{listed}",
        f"within a tile: rows {spans(np.any(blocks, axis=(0, 2, 3))[:rows])}; "
        f"columns {spans(np.any(blocks, axis=(0, 1, 2))[:columns])}",
    ]
