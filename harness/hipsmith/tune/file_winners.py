"""The one uploadable file that a search of a marked file leaves behind.

The server builds every variant that a file holds, so shapes share a variant wherever they can.
"""

from dataclasses import dataclass, replace

from hipsmith.merge import Variant
from hipsmith.results import shape_of
from hipsmith.run.capacity import within_reach
from hipsmith.tune.marks import MarkedFile
from hipsmith.tune.proposals import Parameters
from hipsmith.tune.search import Search
from hipsmith.tune.study import Outcome
from hipsmith.tune.tuner import Tuner

_SAME_TIME = 1.001


@dataclass(frozen=True)
class _Group:
    """Shapes that one set of changes serves, each with the outcome that it must match."""

    changes: Parameters
    members: list[tuple[Search, Outcome | None]]  # None: the case only has to pass


def choose_variants(tuner: Tuner, file: MarkedFile, rank: int) -> list[Variant]:
    """Each shape's candidate of this rank. The last variant serves every shape not named."""
    present = file.entry_for({}).parameters
    groups: list[_Group] = []
    for search in tuner.searches:
        if found := search.distinct(rank + 1):
            alone = _Group(_changes(found[-1].parameters, present), [(search, found[-1])])
            _join(tuner, groups, _simplified(tuner, alone))

    # Other shapes get a winner only if it is right on the task's other cases, and no slower.
    tuned = {shape_of(search.case) for search in tuner.searches}
    cases = within_reach(tuner.workspace, tuner.workspace.cases, tuner.pool.job.options.backend)
    others = [tuner.search_of(case) for case in cases if shape_of(case) not in tuned]
    members = [
        (each, _judge(tuner, each, {}) if each.case in tuner.workspace.benchmarks else None)
        for each in others
    ]
    fallback = next((each for each in groups if _serves(tuner, each.changes, members)), None)
    fallback = fallback or next((each for each in groups if not each.changes), _Group({}, []))
    return [
        Variant(
            file.path.name,
            file.filled(present | group.changes),
            [search.case for search, _ in group.members],
        )
        for group in (*(each for each in groups if each is not fallback), fallback)
    ]


def _changes(parameters: Parameters, present: Parameters) -> Parameters:
    return {name: value for name, value in parameters.items() if value != present[name]}


def _simplified(tuner: Tuner, group: _Group) -> _Group:
    """Without the changes that gain nothing, such as those to another shape's kernel."""
    for name in list(group.changes):
        fewer = {key: value for key, value in group.changes.items() if key != name}
        if _serves(tuner, fewer, group.members):
            group = replace(group, changes=fewer)
    return group


def _join(tuner: Tuner, groups: list[_Group], new: _Group) -> None:
    for index, group in enumerate(groups):
        members = [*group.members, *new.members]
        for changes in (new.changes | group.changes, group.changes | new.changes):
            if _serves(tuner, changes, members):
                groups[index] = _Group(changes, members)
                return
    groups.append(new)


def _serves(
    tuner: Tuner, changes: Parameters, members: list[tuple[Search, Outcome | None]]
) -> bool:
    return all(_matches(_judge(tuner, search, changes), goal) for search, goal in members[::-1])


def _judge(tuner: Tuner, search: Search, changes: Parameters) -> Outcome:
    entry = search.incumbent
    return tuner.outcome_of(search, replace(entry, parameters=entry.parameters | changes))


def _matches(outcome: Outcome, goal: Outcome | None) -> bool:
    if outcome.time_us is None or goal is None or goal.time_us is None:
        return outcome.status == "timed"
    is_as_fast = outcome.time_us <= goal.time_us * _SAME_TIME + (goal.err_us or 0)
    return is_as_fast and outcome.outside == goal.outside
