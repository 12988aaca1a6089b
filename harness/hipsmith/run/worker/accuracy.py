"""How far a passing output is from the reference's. A loose check passes more than it should."""

import math
from typing import Any

import torch

from hipsmith.results import Finding
from hipsmith.tensors import tensors_in

BEYOND_ROUNDING = 0.3  # MXFP4, the coarsest format, leaves about half of this
PIECE = 2**20  # elements


def relative_error(output: Any, expected: Any) -> float | None:
    """The norm of the difference over that of the expected values, as far as both are finite."""
    got, wanted = list(tensors_in(output)), list(tensors_in(expected))
    if [each.shape for each in got] != [each.shape for each in wanted]:
        return None
    error = magnitude = 0.0
    try:
        for pair in zip(got, wanted, strict=True):
            pieces = (torch.split(each.detach().flatten(), PIECE) for each in pair)
            for first, second in zip(*pieces, strict=True):
                second = second.float()
                error += _squared_norm(first.to(second) - second)
                magnitude += _squared_norm(second)
    except RuntimeError:  # a dtype that torch cannot convert
        return None
    ratio = math.sqrt(error / magnitude) if magnitude else math.nan
    return float(f"{ratio:.3g}") if math.isfinite(ratio) else None


def incomplete(file: str, line: int | None) -> Finding:
    message = (
        f"the task's check passes, but the output's relative error is over {BEYOND_ROUNDING:g}, "
        "far beyond rounding"
    )
    advice = "The server passes it too. Look for work that is left out: zeros have an error of 1."
    return Finding("incomplete", "warning", message, file, line, advice)


def _squared_norm(values: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(values.nan_to_num(0, 0, 0))) ** 2
