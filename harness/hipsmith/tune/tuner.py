"""Running the searches of a recipe's cases side by side, and making recipes of the winners.

On the emulator, a recipe's candidates are screened first: many in one file, which is compiled once,
and one call of each. Only the leaders are then judged, each in a file of its own.
"""

import functools
import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hipsmith.errors import CannotJudgeError
from hipsmith.render import Entry, Recipe, Template, render_recipe
from hipsmith.results.record import Timing
from hipsmith.run.backends.selection import likely_backend
from hipsmith.target import ARCHITECTURES
from hipsmith.tune.judging import CANDIDATE, CHOICE, Verdict, judge, screen
from hipsmith.tune.marks import MarkedFile
from hipsmith.tune.pools import Pool, task_contents
from hipsmith.tune.search import Search
from hipsmith.tune.study import Outcome
from hipsmith.workspace import CONFIG_NAME, CaseArgs, Workspace

LARGEST_BATCH = 12  # by then, the work that a file takes once is an eighth of the whole
ROUNDS = 6  # the fewest times that a search learns from its results, if batches can be that small


class Candidate(NamedTuple):
    search: Search
    entry: Entry


@dataclass(frozen=True)
class Budget:
    trials: int  # for each case, those of earlier runs included
    seconds: float = math.inf  # of this run; no candidate starts after that
    winners: int = 1  # for each case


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
        self.judged = 0  # candidates in this run, screened ones included
        self._conditions = self._context = ""
        self._screens = False
        self._running: dict[Future[Any], Callable[[Any], object]] = {}  # and who takes its result
        self._on_verdict: Callable[[Search], None] = lambda _: None

    def run(
        self,
        cases: Sequence[CaseArgs],
        templates: Sequence[Template],
        budget: Budget,
        seed: int,
        on_verdict: Callable[[Search], None],
    ) -> None:
        started, self._on_verdict = time.monotonic(), on_verdict
        self._begin(cases, templates, seed)
        while True:
            while len(self._running) < self.pool.size:
                if not self._start_more(budget, time.monotonic() - started):
                    break
            if not self._running:
                return
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                self._running.pop(future)(future.result())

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
        return search.outcome_of(entry) or self._record(
            Candidate(search, entry), self._submit(entry, search.case).result()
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
        options = self.pool.job.options
        self._context = f"{verdict.conditions} {task} {options.ranked}"
        if self._allow_warnings:
            self._context += " with warnings"
        estimated = likely_backend(self.workspace, options.backend).emulates
        estimated |= verdict.timing == "estimated"
        self._screens = estimated and not options.host and isinstance(self.recipe, Recipe)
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
        self.judged = 1

    def _start_more(self, budget: Budget, elapsed: float) -> bool:
        """Give a worker a leader to judge, or else new candidates. Were there any?"""

        def is_open(search: Search) -> bool:
            has_trials = search.spent < budget.trials and not search.is_exhausted
            return has_trials and elapsed < budget.seconds

        def start_leader() -> bool:
            for search in self.searches:
                if entry := search.next_leader(budget.winners, is_over=not is_open(search)):
                    self._judge(Candidate(search, entry))
                    return True
            return False

        if start_leader():
            return True
        batch: list[Candidate] = []
        size = self._batch_size(budget, elapsed)
        while len(batch) < size and (open_ones := list(filter(is_open, self.searches))):
            search = min(open_ones, key=lambda each: each.spent)
            if not (entry := search.next_candidate()):
                continue
            if entry == search.incumbent or not self._screens:
                self._judge(Candidate(search, entry))
                break
            batch.append(Candidate(search, entry))
        else:
            if not batch:
                return start_leader()  # of a search that has just run out of candidates
        if batch:
            self._screen(batch)
        return True

    def _batch_size(self, budget: Budget, elapsed: float) -> int:
        share = budget.trials * len(self.searches) / (ROUNDS * self.pool.size)
        in_time = (budget.seconds - elapsed) * self.judged / (elapsed * self.pool.size)
        return max(round(min(share, in_time, LARGEST_BATCH)), 1)

    def _screen(self, batch: list[Candidate]) -> None:
        assert isinstance(self.recipe, Recipe)
        batch = sorted(batch, key=lambda each: self.searches.index(each.search))
        entries = tuple(
            replace(entry, when=entry.when | {CHOICE: at}, line=1)
            for at, (_, entry) in enumerate(batch)
        )
        text = render_recipe(self.workspace, replace(self.recipe, entries=entries))
        cases = [search.case for search, _ in batch]
        future = self.pool.executor.submit(screen, self.pool.job, text, cases)
        self._running[future] = functools.partial(self._sort_out, batch)

    def _sort_out(self, batch: list[Candidate], times: list[float | None] | None) -> None:
        """A batch convicts nobody: what fails in one is judged alone."""
        if times is None and len(batch) > 1:
            self._screen(batch[: len(batch) // 2])
            self._screen(batch[len(batch) // 2 :])
            return
        for candidate, time_us in itertools.zip_longest(batch, times or ()):
            if time_us:
                self._record(candidate, Verdict("screened", screened_us=time_us))
            else:
                self._judge(candidate)

    def _judge(self, candidate: Candidate) -> None:
        future = self._submit(candidate.entry, candidate.search.case)
        self._running[future] = functools.partial(self._record, candidate)

    def _submit(self, entry: Entry, case: CaseArgs) -> Future[Verdict]:
        if isinstance(self.recipe, MarkedFile):
            text, target = self.recipe.filled(entry.parameters), self.workspace.target
        else:
            alone = replace(self.recipe, entries=(replace(entry, line=1),))
            text, target = render_recipe(self.workspace, alone), ARCHITECTURES[self.recipe.target]
        emulate_too = bool(target and target.emulated)
        return self.pool.executor.submit(judge, self.pool.job, text, case, emulate_too)

    def _record(self, candidate: Candidate, verdict: Verdict) -> Outcome:
        search, entry = candidate
        self.judged += search.outcome_of(entry) is None
        outcome = search.record(entry, self._accept(verdict))
        self._on_verdict(search)
        return outcome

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
        return verdict
