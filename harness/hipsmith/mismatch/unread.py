"""Input that a passing file never reads, although the reference's output depends on it.

A task may give one operand in several formats, of which a file reads any. They have the same number
of rows, so such tensors are cut into the same cells, and a cell is unread if it is so in all.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from hipsmith.mismatch.wording import Mask, first_few, runs, span
from hipsmith.workspace import Tolerance

NOTICEABLE = 0.01  # relative error; rounding to bfloat16 stays well below it
MINOR = 8  # a tensor this many times smaller than the largest holds scales or indices
CELLS_IN_A_ROW, SMALLEST_CELL = 16, 16  # bytes


class ReadLines(NamedTuple):
    """Which lines of a contiguous tensor a call has read."""

    flags: NDArray[np.bool_]
    line_bytes: int


@dataclass(frozen=True)
class Unread:
    names: list[str]  # of tensors with the same number of rows
    rows: int
    cells: Mask  # they divide each of those tensors evenly

    def erase(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Zeros there change the reference's output about as leaving them out would."""
        for name in self.names:
            content = tensors[name].detach().view(-1).view(torch.uint8).numpy()
            content.reshape(len(self.cells), -1)[self.cells] = 0

    def describe(self) -> str:
        """Such as `50% of kv (rows 512-1023, 1536-2047)`."""
        operands = " or ".join(dict.fromkeys(name.partition(".")[0] for name in self.names))
        if self.cells.all():
            return operands
        share = f"{100 * self.cells.mean():.2g}% of {operands}"
        if len(self.cells) % self.rows:
            return share
        whole = np.flatnonzero(self.cells.reshape(self.rows, -1).all(axis=1))
        where = f"rows {first_few((span(*run) for run in runs(whole)), 3)}"
        return f"{share} ({where if len(whole) else 'a part of its rows'})"


def is_loose(tolerance: Tolerance | None) -> bool:
    """Whether a check may pass a file that leaves input out."""
    return tolerance is not None and max(tolerance.rtol, tolerance.atol) > NOTICEABLE


def find_unread(
    tensors: Mapping[str, torch.Tensor], read: Mapping[str, ReadLines]
) -> Iterator[Unread]:
    largest = max((each.nbytes for each in tensors.values()), default=0)
    formats = defaultdict(list)
    for name, tensor in tensors.items():
        is_index = tensor.dtype in (torch.int32, torch.int64)
        if tensor.dim() and tensor.nbytes * MINOR > largest and not is_index:
            formats[len(tensor)].append(name)
    for rows, names in formats.items():
        if any(name not in read or read[name].flags.all() for name in names):
            continue
        sizes = [tensors[name].nbytes for name in names]
        count = math.gcd(rows * CELLS_IN_A_ROW, *sizes)
        while min(sizes) // count < SMALLEST_CELL and count % 2 == 0:
            count //= 2
        cells = np.ones(count, bool)
        for name, size in zip(names, sizes, strict=True):
            if read[name].flags.any():
                cells &= _unread_cells(read[name], np.arange(count + 1) * (size // count))
        if cells.any():
            yield Unread(names, rows, cells)


def _unread_cells(read: ReadLines, edges: NDArray[np.int64]) -> Mask:
    read_before = np.concatenate([[0], np.cumsum(read.flags, dtype=np.int32)], dtype=np.int32)
    first, last = edges[:-1] // read.line_bytes, (edges[1:] - 1) // read.line_bytes
    unread: Mask = read_before[last + 1] == read_before[first]
    return unread
