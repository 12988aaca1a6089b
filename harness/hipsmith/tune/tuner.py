"""Running the searches of a recipe's cases side by side, and making recipes of the winners."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace

from hipsmith.errors import CannotJudgeError
from hipsmith.render import Entry, Recipe, Template, render_recipe
from hipsmith.results.record import Timing
from hipsmith.run.backends.selection import likely_backend
from hipsmith.target import ARCHITECTURES
from hipsmith.tune.judging import CANDIDATE, Verdict
from hipsmith.tune.marks import MarkedFile
from hipsmith.tune.pools import Pool, task_contents
from hipsmith.tune.search import Search
from hipsmith.tune.study import Outcome
from hipsmith.workspace import CONFIG_NAME, CaseArgs, Workspace


@dataclass(frozen=True)
class Budget:
    trials: int  # for each case, those of earlier runs included
    seconds: float = math.inf  # of this run; no candidate starts after that


class Tuner:
    """With `allow_warnings`, a candidate that is right but has a warning can win too."""

    def __init__(
        self,
        workspace: Workspace,
        recipe: Recipe | MarkedFile,
        pool: Pool,
        *,
        allow_warnings: bool = False,
    ) -> None:
        self.workspace, self.recipe, self.pool = workspace, recipe, pool
        self._allow_warnings = allow_warnings
        self.searches: list[Search] = []
        self.timing: Timing | None = None
        self.partial = False  # the times leave out work of torch or a stand-in
        self.judged = 0  # in this run
        self._conditions = self._context = ""

    def run(
        self,
        cases: Sequence[CaseArgs],
        templates: Sequence[Template],
        budget: Budget,
        seed: int,
        on_verdict: Callable[[Search], None],
    ) -> None:
        deadline = time.monotonic() + budget.seconds
        self._begin(cases, templates, seed)
        running: dict[Future[Verdict], tuple[Search, Entry]] = {}
        while True:
            while len(running) < self.pool.size and time.monotonic() < deadline:
                open_ones = [
                    s for s in self.searches if s.spent < budget.trials and not s.is_exhausted
                ]
                if not open_ones:
                    break
                search = min(open_ones, key=lambda each: each.spent)
                if entry := search.next_candidate():
                    running[self._submit(entry, search.case)] = search, entry
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                search, entry = running.pop(future)
                search.record(entry, self._accept(future.result()))
                on_verdict(search)

    def winners(self, count: int) -> list[Recipe]:
        """The best recipe, then up to `count` - 1 with each case's next distinct candidate."""
        assert isinstance(self.recipe, Recipe)
        picks = [(search, found) for search in self.searches if (found := search.distinct(count))]
        return [
            self.recipe.with_entries(
                [search.entry_of(found[min(rank, len(found) - 1)]) for search, found in picks]
            )
            for rank in range(max((len(found) for _, found in picks), default=0))
        ]

    def search_of(self, case: CaseArgs) -> Search:
        """What is known of a case that was not tuned."""
        return Search(self.workspace, self.recipe, [], case, self._context, seed=0)

    def outcome_of(self, search: Search, entry: Entry) -> Outcome:
        """Judge one more candidate, unless that has been done."""
        return search.outcome_of(entry) or search.record(
            entry, self._accept(self._submit(entry, search.case).result())
        )

    def _begin(self, cases: Sequence[CaseArgs], templates: Sequence[Template], seed: int) -> None:
        """Judge the recipe as it stands on one case. That shows which stored times still hold."""
        incumbent = self.recipe.entry_for(cases[0])
        verdict = self._submit(incumbent, cases[0]).result()
        if verdict.status == "unjudged" or not verdict.conditions:
            raise CannotJudgeError(verdict.message.replace(CANDIDATE, self.recipe.name))
        self._conditions = verdict.conditions
        task = {
            name: data
            for name, data in task_contents(self.workspace).items()
            if name != CONFIG_NAME
        }
        self._context = f"{verdict.conditions} {task} {self.pool.blank.options.ranked}"
        if self._allow_warnings:
            self._context += " with warnings"
        estimated = likely_backend(self.workspace, self.pool.blank.options.backend).emulates
        estimated |= verdict.timing == "estimated"
        self.searches = [
            Search(
                self.workspace,
                self.recipe,
                templates,
                case,
                self._context,
                seed,
                estimated=estimated,
            )
            for case in cases
        ]
        self.searches[0].record(incumbent, self._accept(verdict))

    def _submit(self, entry: Entry, case: CaseArgs) -> Future[Verdict]:
        if isinstance(self.recipe, MarkedFile):
            target = self.workspace.target
            text = self.recipe.filled(entry.parameters)
            return self.pool.submit(text, case, emulate_too=bool(target and target.emulated))
        alone = replace(self.recipe, entries=(replace(entry, line=1),))
        text = render_recipe(self.workspace, alone)
        return self.pool.submit(text, case, emulate_too=ARCHITECTURES[self.recipe.target].emulated)

    def _accept(self, verdict: Verdict) -> Verdict:
        if verdict.status == "flagged" and self._allow_warnings:
            verdict = replace(verdict, status="timed")
        elif verdict.status == "flagged":
            verdict = replace(verdict, time_us=None, err_us=None)
        if verdict.status == "timed" and verdict.conditions != self._conditions:
            raise CannotJudgeError(
                f"times from {self._conditions} and from {verdict.conditions} cannot be compared"
            )
        self.timing = self.timing or verdict.timing
        self.partial |= bool(verdict.outside)
        self.judged += 1
        return verdict
