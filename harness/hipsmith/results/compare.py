"""Records side by side: the one comparison that the terminal and every export show."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.results import noise
from hipsmith.results.noise import Ratio, Time
from hipsmith.results.record import (
    SCORE_NAMES,
    CaseArgs,
    CaseResult,
    Phase,
    Record,
    shape_key,
    shape_of,
)


@dataclass
class Side:
    """One of the compared records, under the name that it is shown by."""

    label: str
    record: Record
    source: Path | None = None  # the file that the record is meant to describe as it is now
    joined: int = 1  # how many records of the same bytes its cases come from
    stale: str | None = None  # a sentence on how that has changed since, if it has


@dataclass
class Cell:
    side: Side
    time: Time | None = None
    absent: str = "missing"  # why there is no time
    partial: bool = False
    samples_us: list[float] = field(default_factory=list)
    case: CaseResult | None = None
    ratio: Ratio | None = None  # to the first cell of the row

    @property
    def can_win(self) -> bool:
        return self.time is not None and not self.partial and not self.side.record.failed


@dataclass
class Row:
    label: str
    args: CaseArgs  # empty for the score
    cells: list[Cell]
    best: Cell | None = None

    @property
    def complete(self) -> bool:
        return all(cell.time for cell in self.cells)


@dataclass
class Comparison:
    """The first side is the baseline."""

    sides: list[Side]
    phases: list[Phase]  # whose times each side gave
    rows: list[Row]
    score: Row  # over the cases that every side timed
    combined: Time | None  # the score with each case taken from its best side
    mixed: list[str]  # what the sides differ in that makes them unlike
    notes: list[str]


def compare(
    sides: Sequence[Side], *, allow_mixed: bool = False, drift: float | None = None
) -> Comparison:
    """Compare each side with the first. `drift` replaces the allowance for a run's own offset."""
    phases = _choose_phases(sides)
    mixed = list(_differences(sides, phases))
    if mixed and not allow_mixed:
        raise UsageError(
            f"these records differ in {' and in '.join(mixed)}; pass --mixed to compare them anyway"
        )
    ranking_by = sides[0].record.ranking_by
    rows = _line_up(sides, phases)
    shared = [row for row in rows if row.complete]
    score = Row(SCORE_NAMES[ranking_by], {}, _score_cells(sides, shared, ranking_by))
    for row in [*rows, score]:
        _add_ratios(row, drift, among=1 if row is score else len(rows))
        if not mixed:
            row.best = _fastest(row, preferred=_fastest(score))

    winners = [row.best.time for row in shared if row.best and row.best.time]
    combined = noise.fold(winners, ranking_by) if winners and len(winners) == len(shared) else None
    notes = [*_notes_on_sides(sides), *_notes_on_cases(rows, score)]
    return Comparison(list(sides), phases, rows, score, combined, mixed, notes)


def _choose_phases(sides: Sequence[Side]) -> list[Phase]:
    """Ranked times if all have them, else plain ones if all have those, else each side's own."""
    available = [side.record.timed_phases for side in sides]
    for side, phases in zip(sides, available, strict=True):
        if not phases:
            raise UsageError(f"the record of {side.label} holds no times")
    common = [phase for phase in available[0] if all(phase in each for each in available)]
    return [(common or phases)[0] for phases in available]


def _differences(sides: Sequence[Side], phases: list[Phase]) -> Iterator[str]:
    traits: dict[str, list[str | None]] = {
        "kind of timing": [side.record.timing or "unlabelled" for side in sides],
        "device": [side.record.device for side in sides],
        "protocol": ["ranked" if phase == "ranked" else "plain" for phase in phases],
        "leaderboard": [side.record.leaderboard for side in sides],
    }
    for name, values in traits.items():
        distinct = [value for value in dict.fromkeys(values) if value is not None]
        if len(distinct) > 1:
            yield f"{name} ({', '.join(distinct)})"


def _line_up(sides: Sequence[Side], phases: list[Phase]) -> list[Row]:
    """One row a shape. The server sorts a case's keys and may change its seed: neither matters."""
    rows: dict[tuple[str, int], Row] = {}
    for column, (side, phase) in enumerate(zip(sides, phases, strict=True)):
        repeats: Counter[str] = Counter()
        for case in side.record.cases:
            if case.phase != phase:
                continue
            shape = shape_key(case.args)
            repeats[shape] += 1
            label = shape_of(case.args) + (f" #{repeats[shape]}" if repeats[shape] > 1 else "")
            empty = Row(label, case.args, [Cell(each) for each in sides])
            rows.setdefault((shape, repeats[shape]), empty).cells[column] = _cell(side, case)
    return list(rows.values())


def _cell(side: Side, case: CaseResult) -> Cell:
    time = noise.time_of(case, estimated=side.record.timing == "estimated")
    absent = {True: "no time", False: "failed", None: "not judged"}[case.passed]
    return Cell(side, time, absent, case.partial, case.samples_us, case)


def _score_cells(sides: Sequence[Side], shared: list[Row], ranking_by: str) -> list[Cell]:
    if shared:
        columns = zip(*(row.cells for row in shared), strict=True)
        return [_fold_cells(column, ranking_by) for column in columns]
    if all(side.record.scored_cases for side in sides):
        raise UsageError("these records have no timed case in common")
    return [_whole_score(side) for side in sides]


def _fold_cells(cells: Sequence[Cell], ranking_by: str) -> Cell:
    time = noise.fold([cell.time for cell in cells if cell.time], ranking_by)
    return Cell(cells[0].side, time, partial=any(cell.partial for cell in cells))


def _whole_score(side: Side) -> Cell:
    """A record's own score, for when the client printed nothing else for some side."""
    record = side.record
    if record.score_us is None:
        raise UsageError(f"{side.label} has no score, and the other side has nothing else")
    if record.scored_cases:
        return _fold_cells([_cell(side, case) for case in record.scored_cases], record.ranking_by)
    # The cases are unknown; a score over four of them would have half of one's error.
    return Cell(side, Time(record.score_us, noise.CASE_DRIFT / 2))


def _add_ratios(row: Row, drift: float | None, among: int) -> None:
    baseline, *others = row.cells
    batch = baseline.side.record.batch
    for cell in others:
        if cell.time and baseline.time:
            interleaved = batch is not None and cell.side.record.batch == batch
            usual = noise.INTERLEAVED_DRIFT if interleaved else noise.SEPARATE_DRIFT
            contexts = min(cell.time.contexts, baseline.time.contexts)
            offset = noise.CONTEXT_OFFSET_US / math.sqrt(contexts) / baseline.time.mean_us
            allowed = max(usual, offset) if drift is None else drift
            cell.ratio = noise.ratio(cell.time, baseline.time, allowed, among)


def _fastest(row: Row, preferred: Cell | None = None) -> Cell | None:
    def order(cell: Cell) -> tuple[float, bool]:
        tie_lost = preferred is None or cell.side is not preferred.side
        return cell.time.mean_us if cell.time else math.inf, tie_lost

    return min((cell for cell in row.cells if cell.can_win), key=order, default=None)


def _notes_on_sides(sides: Sequence[Side]) -> Iterator[str]:
    for side in sides:
        if side.stale:
            yield side.stale
        if side.joined > 1:
            yield f"{side.label} has the newest time of each shape, from {side.joined} records"
        if side.record.failed:
            yield f"{side.label} failed its run, so it is never counted as the best"
    ids = [side.record.id for side in sides if side.record.id]
    if len(set(ids)) < len(ids):
        yield "a record is compared with itself; bench it again to see the noise between runs"
    estimates = [side.record for side in sides if side.record.timing == "estimated"]
    names = sorted({name for record in estimates for name in record.versions})
    changed = [name for name in names if len({each.versions.get(name) for each in estimates}) > 1]
    if changed:
        yield f"the estimates come from different versions of {', '.join(changed)}"


def _notes_on_cases(rows: list[Row], score: Row) -> Iterator[str]:
    shared = sum(row.complete for row in rows)
    if not shared:
        yield "the client printed a score but no time for each case, so only scores are compared"
    elif shared < len(rows):
        yield f"the {score.label} covers the {shared} of {len(rows)} cases that every side timed"
