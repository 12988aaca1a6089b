"""`diff --explain`: the figures of each side's call, set side by side."""

from __future__ import annotations

import contextlib
import shutil
from typing import TYPE_CHECKING

from hipsmith.cli.output import plain, progress, say
from hipsmith.cli.records import aligned, timed_source, warn
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import decode_text, write_atomically
from hipsmith.results import CaseArgs, CaseResult, shape_of
from hipsmith.results.compare import Comparison
from hipsmith.run.options import Options
from hipsmith.workspace import Workspace

if TYPE_CHECKING:
    from hipsmith.timing.contrast import Explanation, Figure


def explain_sides(comparison: Comparison, workspace: Workspace) -> list[Explanation]:
    """One for each case that every side has a time for."""
    from hipsmith.timing.contrast import Explanation, contrast

    rows = [row for row in comparison.rows if row.complete]
    if not rows:
        raise UsageError("there is nothing to explain: the sides have no timed case in common")
    columns = []
    for column, side in enumerate(comparison.sides):
        source = timed_source(side, workspace)
        cases = [case for row in rows if (case := row.cells[column].case)]
        if not all(case.figures for case in cases):  # real times have none
            cases = _profile(side.label, source, [row.args for row in rows], workspace)
        text = decode_text(source)
        columns.append([{"parameters": _parameters(text, c.kernels)} | c.figures for c in cases])
    return [
        Explanation(row.args, contrast(tables))
        for row, tables in zip(rows, zip(*columns, strict=True), strict=True)
    ]


def _profile(
    label: str, source: bytes, cases: list[CaseArgs], workspace: Workspace
) -> list[CaseResult]:
    """Run a side on the emulator for its figures, which a wrong kernel has too."""
    from hipsmith.run.session import Session
    from hipsmith.timing.contrast import figures_of
    from hipsmith.toolchain.cache import scratch_folder

    options = Options(backend="emu", profile=True, sanitize=False, scenarios=False)
    with contextlib.ExitStack() as stack:
        stack.enter_context(progress())(f"profiling {label}")
        stack.callback(shutil.rmtree, folder := scratch_folder())
        write_atomically(path := folder / "side.py", source)
        session = stack.enter_context(Session(workspace, options))
        (record,) = session.bench([path], cases)
    if not any(session.profiles):
        cause = record.cannot_judge or "it gets no time on the emulator"
        raise CannotJudgeError(f"{label} cannot be profiled: {cause}")
    if not record.passed:
        warn(f"{label} does not pass every case on the emulator")
    for case, profile in zip(record.cases, session.profiles, strict=False):  # a crash has none
        case.figures = figures_of(profile.kernels) if profile else {}
    return record.cases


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
        groups = explanation.differences()
        for title, lines in groups.items():
            rows.append([plain(f"  {title}", "dim"), *[plain("")] * (columns + 1)])
            rows += [[plain(f"    {line.name}"), *map(plain, line.texts())] for line in lines]
        say()
        for text in aligned(rows, right=range(1, columns + 2)):
            say(text)
        if not groups:
            say("  no figure differs")
