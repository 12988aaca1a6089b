"""`diff --fail-above`: whether a build server should stop on a comparison."""

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.results.compare import Comparison


def check_regression(comparison: Comparison, percent: float) -> list[str]:
    """Raise unless every side is within `percent` of the baseline. Returns doubts that passed."""
    baseline, *others = comparison.score.cells
    doubts = []
    for cell in others:
        if cell.side.record.failed:
            raise SubmissionError(f"{cell.side.label} failed its run")
        if cell.ratio and (excess := 100 * (cell.ratio.value - 1)) > percent + 1e-9:
            claim = f"{cell.side.label} is {excess:.1f}% slower than {baseline.side.label}"
            if cell.ratio.verdict == "slower":
                raise SubmissionError(f"{claim}, above the limit of {percent:g}%")
            doubts.append(f"{claim}, but that is {cell.ratio.verdict}, so it passes")

    for column, cell in enumerate(others, start=1):
        if cell.partial:
            raise CannotJudgeError(
                f"{cell.side.label} is partial, so it could be slower than shown"
            )
        lacking = [
            row for row in comparison.rows if row.cells[0].time and not row.cells[column].time
        ]
        if lacking and cell.side.record.scored_cases:
            raise CannotJudgeError(f"{cell.side.label} has no time for {lacking[0].label}")
    return doubts
