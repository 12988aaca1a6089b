"""`diff --explain`: each side's stored source, profiled on the emulator and set side by side."""

from __future__ import annotations

import contextlib
import shutil
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from hipsmith.cli.output import plain, progress, say
from hipsmith.cli.records import aligned, timed_source, warn
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import decode_text, write_atomically
from hipsmith.results import CaseArgs, shape_of
from hipsmith.results.compare import Comparison
from hipsmith.run.options import Options
from hipsmith.workspace import Workspace

if TYPE_CHECKING:
    from hipsmith.timing import Profile
    from hipsmith.timing.contrast import Figure, Line

_TITLES = {"stalls": "stalls, in µs of running time (estimated)"}


@dataclass(frozen=True)
class Explanation:
    args: CaseArgs
    figures: list[Line]


def explain_sides(comparison: Comparison, workspace: Workspace) -> list[Explanation]:
    """One for each case that every side has a time for."""
    from hipsmith.run.session import Session
    from hipsmith.timing.contrast import contrast
    from hipsmith.toolchain.cache import scratch_folder

    cases = [row.args for row in comparison.rows if row.complete]
    if not cases:
        raise UsageError("there is nothing to explain: the sides have no timed case in common")
    sources = [timed_source(side, workspace) for side in comparison.sides]
    options = Options(backend="emu", profile=True, sanitize=False, scenarios=False)
    columns: list[list[tuple[dict[str, Figure], Profile | None]]] = []
    with contextlib.ExitStack() as stack:
        step, folder = stack.enter_context(progress()), scratch_folder()
        stack.callback(shutil.rmtree, folder)
        session = stack.enter_context(Session(workspace, options))
        for number, (side, source) in enumerate(zip(comparison.sides, sources, strict=True)):
            step(f"profiling {side.label}")
            write_atomically(path := folder / f"side{number}.py", source)
            (record,) = session.bench([path], cases)
            if not any(session.profiles):
                cause = record.cannot_judge or "it gets no time on the emulator"
                raise CannotJudgeError(f"{side.label} cannot be profiled: {cause}")
            if not record.passed:
                warn(f"{side.label} does not pass every case on the emulator")
            profiles = [*session.profiles, *[None] * len(cases)]  # a crash leaves cases out
            parameters = (_parameters(decode_text(source), case.kernels) for case in record.cases)
            columns.append(list(zip(parameters, profiles, strict=False)))
    return [
        Explanation(case, contrast(sides))
        for case, sides in zip(cases, zip(*columns, strict=True), strict=True)
    ]


def _parameters(source: str, kernels: list[str]) -> dict[str, Figure]:
    """Those of a rendered file's entry, or a plain file's constants with a `tune:` comment."""
    from hipsmith.timing.contrast import rendered_parameters
    from hipsmith.tune.marks import find_marks

    found = rendered_parameters(source, kernels)
    with contextlib.suppress(UsageError):
        found |= {mark.name: mark.value(mark.present) for mark in find_marks(source, "")}
    return found


def print_explanations(comparison: Comparison, explanations: list[Explanation]) -> None:
    """Only the figures that differ."""
    columns = len(comparison.sides)
    for explanation in explanations:
        labels = [plain(side.label, "bold") for side in comparison.sides]
        rows = [[plain(shape_of(explanation.args), "bold"), *labels, plain("")]]
        differing = [line for line in explanation.figures if line.differs]
        for group, lines in groupby(differing, lambda line: line.group):
            rows.append(
                [plain(f"  {_TITLES.get(group, group)}", "dim"), *[plain("")] * (columns + 1)]
            )
            for line in lines:
                texts = (f"    {line.name}", *map(_spell, line.values), _ratio(line))
                rows.append(list(map(plain, texts)))
        say()
        for text in aligned(rows, right=range(1, columns + 2)):
            say(text)
        if not differing:
            say("  no figure differs")


def _spell(value: Figure) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else value or "-"


def _ratio(line: Line) -> str:
    """Of the second side to the first, where there are two."""
    first, *rest = line.values
    if line.group == "parameters" or len(rest) != 1 or not first:
        return ""
    is_number = isinstance(first, int | float) and isinstance(rest[0], int | float)
    return f"{float(rest[0] or 0) / float(first):.2f}×" if is_number else ""
