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
        earlier = [outcome for outcome in self._study.read() if self._applies(outcome)]
        # A resumed search must not replay the random numbers that led to what it already knows.
        self._random = random.Random(f"{seed} {format_case(case)} {len(earlier)}")
        self._proposers = {
            name: Proposer(each, self.incumbent.when, self._random.getrandbits(32))
            for name, each in self._templates.items()
        }
        for outcome in earlier:
            self._learn(outcome)

    @property
    def tally(self) -> Counter[Status]:
        return Counter(outcome.status for outcome in self.outcomes.values())

    @property
    def spent(self) -> int:
        """Candidates that count against the budget: all that were, or are being, compiled."""
        return len(self.outcomes) - self.tally["invalid"] + len(self._running)

    def outcome_of(self, entry: Entry) -> Outcome | None:
        return self.outcomes.get(_identity(entry.template.name, entry.parameters))

    def entry_of(self, outcome: Outcome) -> Entry:
        return Entry(self.incumbent.when, self._templates[outcome.template], outcome.parameters)

    def next_candidate(self) -> Entry | None:
        for entry in self._proposals():
            identity = _identity(entry.template.name, entry.parameters)
            if identity not in self.outcomes and identity not in self._running:
                self._running.add(identity)
                return entry
        self.is_exhausted = True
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
        )
        self._running.discard(_identity(name, entry.parameters))
        self._study.add(outcome)
        self._learn(outcome)
        return outcome

    def ranking(self) -> list[Outcome]:
        """The timed candidates, best first. Of equals, the one nearest its defaults comes first.

        Partial times compare only if they leave out the same work: the incumbent's, if it passes.
        """

        def cost(outcome: Outcome) -> tuple[float, int]:
            defaults = self._templates[outcome.template].defaults
            # The error is added so that a lucky measurement has less chance to win.
            time = (outcome.time_us or math.inf) + (outcome.err_us or 0)
            return round(time, 3), _distance(outcome.parameters, defaults)

        timed = [each for each in self.outcomes.values() if each.status == "timed"]
        present = self.outcome_of(self.incumbent)
        usual = min(timed, key=lambda each: (each is not present, len(each.outside)), default=None)
        return sorted((each for each in timed if usual and each.outside == usual.outside), key=cost)

    def distinct(self, count: int) -> list[Outcome]:
        """The best few that are worth a real run each: near copies of a better one come last."""
        picks: list[Outcome] = []
        ranking = self.ranking()
        for outcome in ranking:
            rivals = (pick for pick in picks if pick.template == outcome.template)
            if all(_distance(outcome.parameters, rival.parameters) > 2 for rival in rivals):
                picks.append(outcome)
        return [*picks, *(outcome for outcome in ranking if outcome not in picks)][:count]

    def unseen(self) -> list[str]:
        """The parameters that estimates cannot rank: those declared so, and any that moved none."""
        if not self._estimated:
            return []
        declared = [name for each in self._templates.values() for name in self._held(each)]
        moved: dict[str, bool] = {}
        for one, other in itertools.combinations(self.ranking(), 2):
            if one.template == other.template and _distance(one.parameters, other.parameters) == 1:
                (name,) = (k for k, value in one.parameters.items() if value != other.parameters[k])
                moved[name] = moved.get(name, False) or one.time_us != other.time_us
        return sorted({*declared, *(name for name in moved if not moved[name])})

    def _held(self, template: Template) -> Parameters:
        """What the model cannot see keeps its value, since only chance would favour another."""
        present = self.incumbent.parameters if template == self.incumbent.template else {}
        return {
            name: present.get(name, each.default)
            for name, each in template.parameters.items()
            if self._estimated and not each.modelled
        }

    def _applies(self, outcome: Outcome) -> bool:
        if outcome.key != self._keys.get(outcome.template):
            return False
        if outcome.status == "unjudged":
            return False  # it may be judged by now
        declared = self._templates[outcome.template].parameters
        return outcome.parameters.keys() == declared.keys() and all(
            value in declared[name].values for name, value in outcome.parameters.items()
        )

    def _learn(self, outcome: Outcome) -> None:
        self.outcomes[_identity(outcome.template, outcome.parameters)] = outcome
        if outcome.status != "invalid":
            self._proposers[outcome.template].tell(outcome.parameters, outcome.time_us)

    def _proposals(self) -> Iterator[Entry]:
        if not self.incumbent.template.violation(self.incumbent.parameters, self.incumbent.when):
            yield self.incumbent
        ranking = self.ranking()
        for attempt in range(ATTEMPTS):
            is_stuck = attempt >= PATIENCE
            name = self._choose_template(ranking, at_random=is_stuck)
            proposer = self._proposers[name]
            best = [outcome.parameters for outcome in ranking if outcome.template == name]
            parameters = self._propose(proposer, best if is_stuck else best[:2])
            parameters |= self._held(proposer.template)
            entry = Entry(self.incumbent.when, proposer.template, parameters)
            violation = entry.template.violation(parameters, entry.when)
            if violation and attempt == 0 and not self.outcome_of(entry):
                self.record(entry, Verdict("invalid", message=violation.message))
            if (repaired := proposer.repair(parameters)) is not None:
                yield replace(entry, parameters=repaired)

    def _propose(self, proposer: Proposer, best: list[Parameters]) -> Parameters:
        """Sampling finds the right region; only small steps find the bottom of it."""
        start = self._random.choice(best) if best else proposer.template.defaults
        move = self._random.choices((proposer.vary, proposer.retile, None), (5, 4, 1))[0]
        return move(start) if move else proposer.sample()

    def _choose_template(self, ranking: list[Outcome], *, at_random: bool) -> str:
        tried = Counter(
            each.template for each in self.outcomes.values() if each.status != "invalid"
        )
        names = sorted(self._templates, key=lambda name: tried[name])
        if at_random:
            return self._random.choice(names)
        if tried[names[0]] < FIRST_LOOKS:
            return names[0]
        order = list(dict.fromkeys([*(outcome.template for outcome in ranking), *names]))
        return self._random.choices(order, [0.5**place for place in range(len(order))])[0]


def _identity(template: str, parameters: Parameters) -> Identity:
    return template, tuple(sorted(parameters.items()))


def _distance(one: Parameters, other: Parameters) -> int:
    return sum(value != other[name] for name, value in one.items())
