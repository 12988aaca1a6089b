"""The history, best first, in groups whose times can fairly be ranked against each other."""

from collections.abc import Iterable
from dataclasses import dataclass

from hipsmith.results.record import CaseArgs, shape_key
from hipsmith.results.store import IndexEntry
from hipsmith.results.wording import kind_of

_TRUST = ["leaderboard", "measured", "estimated", None]


@dataclass
class Group:
    title: str
    entries: list[IndexEntry]
    is_ranked: bool = True  # False for the runs without a score


def group_history(
    entries: Iterable[IndexEntry], leaderboard: str, benchmarks: list[CaseArgs]
) -> list[Group]:
    """Real times come before estimates, and runs without a score come last, newest first."""
    everything = {shape_key(args) for args in benchmarks}
    groups: dict[tuple[int, bool, bool, bool, str], list[IndexEntry]] = {}
    unscored = []
    for entry in entries:
        if entry.score_us is None or entry.exit_code != 0:
            unscored.append(entry)
            continue
        whole = not entry.shapes or set(entry.shapes) == everything
        title = kind_of(entry.timing, entry.phase, entry.device)
        title += "" if entry.leaderboard in (None, leaderboard) else f", of {entry.leaderboard}"
        title += "" if whole else f", for {_spell(entry.shapes, benchmarks)}"
        title += ", partial" if entry.partial else ""
        order = _TRUST.index(entry.timing), not whole, entry.partial, entry.phase != "ranked"
        groups.setdefault((*order, title), []).append(entry)

    ranked = [
        Group(key[-1], sorted(groups[key], key=lambda entry: entry.score_us or 0))
        for key in sorted(groups)
    ]
    rest = Group("failed, or without a time", unscored[::-1], is_ranked=False)
    return [*ranked, rest] if unscored else ranked


def _spell(shapes: list[str], benchmarks: list[CaseArgs]) -> str:
    """The index keeps a shape's keys sorted. People know them in the task's order."""
    places = {key: place for case in benchmarks for place, key in enumerate(case)}
    return " ".join(
        ",".join(sorted(shape.split(","), key=lambda pair: places.get(pair.partition("=")[0], 0)))
        for shape in sorted(shapes)
    )
