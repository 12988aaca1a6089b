"""Timing checked files on a GPU: in turns, and through one fresh context after another.

A GPU context adds a time of its own to every launch, about 0.05 µs, which no number of samples in
it averages away. So each file's samples are spread over several.
"""

import functools
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from hipsmith.results import CaseResult
from hipsmith.run import sampling
from hipsmith.run.options import Options
from hipsmith.run.trial import Trial
from hipsmith.workspace.evaluator import Evaluator


def measure(
    trials: Sequence[Trial], evaluator: Evaluator, options: Options, progress: Callable[[str], None]
) -> None:
    """Fill in the times of the cases that passed."""
    if not trials:
        return
    ranked, contexts = options.ranked, options.contexts
    warm_up = (sampling.RANKED_WARM_UP if ranked else sampling.BENCHMARK_WARM_UP).share(contexts)
    budget = sampling.budget_of(evaluator, ranked=ranked).share(contexts)
    batch = uuid.uuid4().hex if len(trials) > 1 else None
    rows = list(zip(*(trial.record.cases for trial in trials), strict=True))
    series: defaultdict[int, list[list[float]]] = defaultdict(list)  # by a case's id

    def take(
        row: Sequence[CaseResult], budget: sampling.Budget, *, ranked: bool
    ) -> list[list[float] | None]:
        pairs = zip(trials, row, strict=True)
        samplers = [functools.partial(trial.sample, case, ranked=ranked) for trial, case in pairs]
        return sampling.take_turns(samplers, budget)

    end = time.monotonic() + sampling.WALL_SECONDS * len(rows) * len(trials)
    for context in range(1, contexts + 1):
        if not (open_rows := [row for row in rows if any(case.passed for case in row)]):
            break
        progress(f"timing in context {context} of {contexts}")
        with ThreadPoolExecutor(len(trials)) as pool:
            list(pool.map(Trial.load_for_timing, trials))
        take(open_rows[0], warm_up, ranked=False)
        for row in open_rows:
            for case, samples in zip(row, take(row, budget, ranked=ranked), strict=True):
                series[id(case)] += [samples] if samples else []
        if time.monotonic() > end:
            break
    for trial in trials:
        trial.record.batch = batch
        for case in trial.record.cases:
            if case.passed and (taken := series[id(case)]):
                sampling.summarise(case, [sample for samples in taken for sample in samples])
                case.contexts = len(taken)
