"""Explaining a wrong output: how many elements differ, the worst ones, and where they lie."""

from typing import Any

import numpy as np
import torch

from hipsmith.tensors import tensors_in
from hipsmith.workspace import Tolerance

TILE = 16  # the side of the smallest matrix instruction
SHOWN = 5


def describe_mismatch(output: Any, expected: Any, tolerance: Tolerance) -> str:
    """What is wrong with `output`, or nothing if this tolerance finds no fault in it."""
    got, wanted = list(tensors_in(output)), list(tensors_in(expected))
    if len(got) != len(wanted):
        returned = "None" if output is None else f"{type(output).__name__} of {len(got)} tensors"
        return f"custom_kernel returned {returned}, but the reference returns {len(wanted)}"
    reports = [_compare(*pair, tolerance) for pair in zip(got, wanted, strict=True)]
    if len(reports) == 1:
        return reports[0]
    return "\n".join(f"output {index}: {text}" for index, text in enumerate(reports) if text)


def _compare(output: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance) -> str:
    if output.shape != expected.shape:
        return f"the output's shape is {tuple(output.shape)}, not {tuple(expected.shape)}"
    got, want = (each.detach().cpu().reshape(each.shape or 1) for each in (output, expected))
    # The server evaluates the bound in the reference's dtype, which decides borderline elements.
    magnitude = (want if want.element_size() > 1 else want.float()).abs()
    bound = (tolerance.atol + tolerance.rtol * magnitude).float()
    got, want = got.float(), want.float()
    same = (got == want) | (got.isnan() & want.isnan())
    excess = ((got - want).abs() / bound).nan_to_num(nan=torch.inf).masked_fill(same, 0)
    wrong = excess > 1
    count = int(wrong.sum())
    if count == 0:
        return ""

    lines = [
        f"{count:,} of {wrong.numel():,} elements differ ({count / wrong.numel():.2%}) "
        f"by more than {tolerance.atol:g} + {tolerance.rtol:g} × |expected|",
        *_telltale_values(got[wrong]),
        "worst:",
    ]
    for flat in excess.flatten().topk(min(count, SHOWN)).indices.tolist():
        index = tuple(int(part) for part in np.unravel_index(flat, tuple(got.shape)))
        lines.append(f"  {list(index)} is {got[index]:.6g}, expected {want[index]:.6g}")
    return "\n".join(lines + _locate(wrong.reshape(-1, wrong.shape[-1])))


def _telltale_values(values: torch.Tensor) -> list[str]:
    """NaN and zero usually mean memory that nothing wrote, rather than wrong arithmetic."""
    kinds = {"NaN": values.isnan(), "infinite": values.isinf(), "zero": values == 0}
    counts = [f"{int(mask.sum()):,} {name}" for name, mask in kinds.items() if mask.any()]
    return [f"among them: {', '.join(counts)}"] if counts else []


def _locate(wrong: torch.Tensor) -> list[str]:
    rows, columns = wrong.shape
    padded = torch.nn.functional.pad(wrong, (0, -columns % TILE, 0, -rows % TILE))
    blocks = padded.reshape(-1, TILE, padded.shape[1] // TILE, TILE)
    tiles = blocks.any(dim=(1, 3))
    hit = [f"({row}, {column})" for row, column in tiles.nonzero()[: SHOWN + 1].tolist()]
    listed = "" if tiles.all() else f": {_first(hit)}"
    return [
        f"rows: {_spans(wrong.any(dim=1))}",
        f"columns: {_spans(wrong.any(dim=0))}",
        f"{TILE}×{TILE} tiles: {int(tiles.sum()):,} of {tiles.numel():,}{listed}",
        f"within a tile: rows {_spans(blocks.any(dim=(0, 2, 3))[:rows])}; "
        f"columns {_spans(blocks.any(dim=(0, 1, 2))[:columns])}",
    ]


def _spans(hit: torch.Tensor) -> str:
    """Such as `0-3, 8 (5 of 16)`."""
    if hit.all():
        return f"all {len(hit):,}"
    edges = np.flatnonzero(np.diff(hit.numpy(), prepend=False, append=False)).reshape(-1, 2)
    spans = [
        str(start) if stop == start + 1 else f"{start}-{stop - 1}"
        for start, stop in edges[: SHOWN + 1].tolist()
    ]
    return f"{_first(spans)} ({int(hit.sum()):,} of {len(hit):,})"


def _first(items: list[str]) -> str:
    return ", ".join(items[:SHOWN]) + (", ..." if len(items) > SHOWN else "")
