"""How far a passing output is from the reference's. A loose check passes more than it should."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import torch

from hipsmith.errors import HipsmithError
from hipsmith.mismatch.inputs import named_tensors
from hipsmith.mismatch.unread import NOTICEABLE, ReadLines, find_unread
from hipsmith.results import Finding
from hipsmith.run.worker.fixture import Fixture
from hipsmith.run.worker.task import Task
from hipsmith.tensors import tensors_in

BEYOND_ROUNDING = 0.3  # MXFP4, the coarsest format, leaves about half of this
LEAST_EFFECT = 1e-3  # of erasing unread input, as a relative error
EFFECT_OVER_ERROR = 3  # a file that is so much closer has the same values from another input
LARGEST_RERUN = 2**31  # bytes of input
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


def unread_input(
    task: Task,
    fixture: Fixture,
    names: tuple[str, ...],
    read: Mapping[str, ReadLines],
    error: float,
) -> str | None:
    """The input that a call left unread, if the reference needs it."""
    if error <= NOTICEABLE or fixture.size > LARGEST_RERUN:
        return None
    for unread in find_unread(named_tensors(fixture.inputs, names), read):
        unread.erase(named_tensors(erased := fixture.clones(), names))
        with contextlib.suppress(HipsmithError):  # the reference need not take such inputs
            output = task.expected(Fixture(fixture.args, erased))
            effect = relative_error(output, fixture.expected) or 0
            has_it_from_elsewhere = unread.cells.all() and effect > EFFECT_OVER_ERROR * error
            if effect > LEAST_EFFECT and not has_it_from_elsewhere:
                return unread.describe()
    return None


def never_read(what: str, file: str, line: int | None) -> Finding:
    message = f"the task's check passes, but the file never reads {what}, which the output needs"
    advice = "The server passes it too. Check the bounds of the loops and of the grid."
    return Finding("incomplete", "warning", message, file, line, advice)


def _squared_norm(values: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(values.nan_to_num(0, 0, 0))) ** 2
