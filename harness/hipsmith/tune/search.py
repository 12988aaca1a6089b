"""The search on one case: what has been tried, what to try next, and the ranking."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hipsmith.render import Entry, Recipe, Template
from hipsmith.render.seal import digest
from hipsmith.tune.judging import Verdict
from hipsmith.tune.marks import MarkedFile
from hipsmith.tune.proposals import Parameters, Proposer
from hipsmith.tune.study import Outcome, Status, Study
from hipsmith.workspace import CaseArgs, Workspace, format_case

ATTEMPTS = 300  # proposals in a row with nothing new, after which the space counts as exhausted
PATIENCE = 10  # such proposals before the search looks beyond its best candidates
EXPLORERS = 12  # candidates of a case that look far and wide, before the search closes in
# To be judged before the end, a candidate must have led for so many others, by so much.
LEAD, GAIN = 6, 1.01
FIRST_LOOKS = 4  # candidates of each template before the faster templates get more

Identity = tuple[str, tuple[tuple[str, int], ...]]


class Search:
    """`conditions` is what else a time depends on; outcomes under other conditions are ignored."""

    def __init__(
        self,
        workspace: Workspace,
        recipe: Recipe | MarkedFile,
        templates: Sequence[Template],
        case: CaseArgs,
        conditions: str,
        seed: int,
        *,
        estimated: bool = False,
    ) -> None:
        self.case, self._estimated = case, estimated
        self.incumbent = recipe.entry_for(case)
        self.outcomes: dict[Identity, Outcome] = {}
        self.is_exhausted = False
        self._study = Study(workspace, case)
        self._running: set[Identity] = set()
        self._templates = {each.name: each for each in (self.incumbent.template, *templates)}
        context = conditions
        if isinstance(recipe, Recipe):
            context += f" {recipe.target} {recipe.flags} {recipe.glue.text}"
        self._keys = {name: digest(each.digest + context) for name, each in self._templates.items()}
        self._spaces = {name: self._space(each) for name, each in self._templates.items()}
        earlier = [outcome for outcome in self._study.read() if self._applies(outcome)]
        # A resumed search must not replay the random numbers that led to what it already knows.
        self._random = random.Random(f"{seed} {format_case(case)} {len(earlier)}")
        self._proposers = {
            name: Proposer(each, self.incumbent.when, self._random.getrandbits(32))
            for name, each in self._spaces.items()
        }
        for outcome in sorted(earlier, key=lambda each: each.status != "screened"):
            self.outcomes[_identity(outcome.template, outcome.parameters)] = outcome

    @property
    def tally(self) -> Counter[Status]:
        return Counter(outcome.status for outcome in self.outcomes.values())

    @property
    def spent(self) -> int:
        """Candidates that count against the budget: all that were, or are being, compiled."""
        return len(self.outcomes.keys() | self._running) - self.tally["invalid"]

    def outcome_of(self, entry: Entry) -> Outcome | None:
        return self.outcomes.get(_identity(entry.template.name, entry.parameters))

    def entry_of(self, outcome: Outcome) -> Entry:
        return Entry(self.incumbent.when, self._templates[outcome.template], outcome.parameters)

    def next_candidate(self) -> Entry | None:
        entry = next(filter(self._is_new, self._proposals()), None)
        self.is_exhausted = entry is None
        return entry and self._start(entry)

    def next_leader(self, count: int, *, is_over: bool) -> Entry | None:
        """A screened candidate to judge: in the end, any that would be among the best `count`.

        Before that, only a clear leader, lest a wrong one mislead the search for long.
        """
        if not is_over:
            recent = list(self.outcomes.values())[-LEAD:]
            to_beat = min((each.likely_us for each in self.ranking()), default=math.inf) / GAIN
            due = [e for e in self._standings()[:1] if e.likely_us < to_beat and e not in recent]
        elif self._running <= self.outcomes.keys():
            due = _distinct(self._standings(), count)
            due += filter(None, [self.outcome_of(self.incumbent)])  # another recipe's candidate
        else:
            return None
        for outcome in due:
            is_running = _identity(outcome.template, outcome.parameters) in self._running
            if outcome.status == "screened" and not is_running:
                return self._start(self.entry_of(outcome))
        return None

    def record(self, entry: Entry, verdict: Verdict) -> Outcome:
        name = entry.template.name
        outcome = Outcome(
            format_case(self.case),
            name,
            entry.parameters,
            self._keys[name],
            verdict.status,
            verdict.time_us,
            verdict.err_us,
            verdict.message,
            verdict.outside,
            verdict.screened_us,
        )
        self._running.discard(identity := _identity(name, entry.parameters))
        self._study.add(outcome)
        self.outcomes[identity] = outcome
        return outcome

    def ranking(self) -> list[Outcome]:
        """The timed candidates, best first. Of equals, the one nearest its defaults comes first.

        Partial times compare only if they leave out the same work: the incumbent's, if it passes.
        """
        timed = [each for each in self.outcomes.values() if each.status == "timed"]
        present = self.outcome_of(self.incumbent)
        usual = min(timed, key=lambda each: (each is not present, len(each.outside)), default=None)
        alike = (each for each in timed if usual and each.outside == usual.outside)
        return sorted(alike, key=self._cost)

    def distinct(self, count: int) -> list[Outcome]:
        """The best few that are worth a real run each: near copies of a better one come last."""
        return _distinct(self.ranking(), count)

    def unseen(self) -> list[str]:
        """The parameters that estimates cannot rank: those declared so, and any that moved none."""
        if not self._estimated:
            return []
        declared = [name for each in self._templates.values() for name in self._held(each)]
        moved: dict[str, bool] = {}
        for one, other in itertools.combinations(self._standings(), 2):
            if one.template == other.template and _distance(one.parameters, other.parameters) == 1:
                (name,) = (k for k, value in one.parameters.items() if value != other.parameters[k])
                moved[name] = moved.get(name, False) or one.likely_us != other.likely_us
        return sorted({*declared, *(name for name in moved if not moved[name])})

    def _standings(self) -> list[Outcome]:
        """The ranking, with the screened candidates where they would be."""
        screened = (each for each in self.outcomes.values() if each.status == "screened")
        return sorted([*self.ranking(), *screened], key=self._cost)

    def _cost(self, outcome: Outcome) -> tuple[float, int]:
        # The error is added so that a lucky measurement has less chance to win.
        time = outcome.likely_us + (outcome.err_us or 0)
        defaults = self._templates[outcome.template].defaults
        return round(time, 3), _distance(outcome.parameters, defaults)

    def _present(self, template: Template) -> Parameters:
        is_in_use = template.name == self.incumbent.template.name
        return self.incumbent.parameters if is_in_use else template.defaults

    def _space(self, template: Template) -> Template:
        """The template, where a parameter that is not to be searched has only its present value."""
        present = self._present(template)
        kept = {
            name: replace(each, default=present[name], values=(present[name],))
            for name, each in template.parameters.items()
            if not each.searched
        }
        return replace(template, parameters=template.parameters | kept) if kept else template

    def _held(self, template: Template) -> Parameters:
        """What the model cannot see keeps its value, since only chance would favour another."""
        return {
            name: self._present(template)[name]
            for name, each in template.parameters.items()
            if self._estimated and not each.modelled
        }

    def _applies(self, outcome: Outcome) -> bool:
        if outcome.key != self._keys.get(outcome.template):
            return False
        if outcome.status == "unjudged":
            return False  # it may be judged by now
        declared = self._spaces[outcome.template].parameters
        return outcome.parameters.keys() == declared.keys() and all(
            value in declared[name].values for name, value in outcome.parameters.items()
        )

    def _is_new(self, entry: Entry) -> bool:
        identity = _identity(entry.template.name, entry.parameters)
        return identity not in self.outcomes and identity not in self._running

    def _start(self, entry: Entry) -> Entry:
        self._running.add(_identity(entry.template.name, entry.parameters))
        return entry

    def _proposals(self) -> Iterator[Entry]:
        if not self.incumbent.template.violation(self.incumbent.parameters, self.incumbent.when):
            yield self.incumbent
        standings = self._standings()
        for attempt in range(ATTEMPTS):
            is_stuck = attempt >= PATIENCE
            name = self._choose_template(standings, at_random=is_stuck)
            proposer = self._proposers[name]
            best = [outcome.parameters for outcome in standings if outcome.template == name]
            parameters = self._propose(proposer, best, is_stuck=is_stuck)
            parameters |= self._held(proposer.template)
            entry = Entry(self.incumbent.when, proposer.template, parameters)
            violation = entry.template.violation(parameters, entry.when)
            if violation and attempt == 0 and not self.outcome_of(entry):
                self.record(entry, Verdict("invalid", message=violation.message))
            if (repaired := proposer.repair(parameters)) is not None:
                yield replace(entry, parameters=repaired)

    def _propose(self, proposer: Proposer, best: list[Parameters], *, is_stuck: bool) -> Parameters:
        best = best or [proposer.template.defaults]
        if is_stuck:
            return proposer.improve(self._random.choice(best), best[1:4])
        # With no tiling to find, as in a plain file, the present values are the best start.
        if self.spent < EXPLORERS and proposer.template.tiling_parameters():
            return proposer.explore(best[0])
        return proposer.improve(best[0], best[1:4])

    def _choose_template(self, standings: list[Outcome], *, at_random: bool) -> str:
        tried = Counter(
            each.template for each in self.outcomes.values() if each.status != "invalid"
        )
        tried.update(name for name, _ in self._running)
        names = sorted(self._templates, key=lambda name: tried[name])
        if at_random:
            return self._random.choice(names)
        if tried[names[0]] < FIRST_LOOKS:
            return names[0]
        order = list(dict.fromkeys([*(outcome.template for outcome in standings), *names]))
        return self._random.choices(order, [0.5**place for place in range(len(order))])[0]


def _distinct(ranking: list[Outcome], count: int) -> list[Outcome]:
    picks: list[Outcome] = []
    for outcome in ranking:
        rivals = (pick for pick in picks if pick.template == outcome.template)
        if all(_distance(outcome.parameters, rival.parameters) > 2 for rival in rivals):
            picks.append(outcome)
        if len(picks) == count:
            return picks
    return [*picks, *(outcome for outcome in ranking if outcome not in picks)][:count]


def _identity(template: str, parameters: Parameters) -> Identity:
    return template, tuple(sorted(parameters.items()))


def _distance(one: Parameters, other: Parameters) -> int:
    return sum(value != other[name] for name, value in one.items())
