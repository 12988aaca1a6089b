"""The official evaluator's timing protocol: how many samples to take, and in which order."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hipsmith.results import CaseResult
from hipsmith.workspace.evaluator import Evaluator

FEWEST_SAMPLES = 3
WALL_SECONDS = 120.0


@dataclass(frozen=True)
class Budget:
    """When a case ends even if its mean is not yet precise."""

    samples: int
    summed_us: float
    precision: float = Evaluator.precision
    wall_seconds: float = WALL_SECONDS

    def share(self, parts: int) -> "Budget":
        """That of each of so many series, which together make one of this budget."""
        samples, precision = math.ceil(self.samples / parts), self.precision * math.sqrt(parts)
        return Budget(samples, self.summed_us / parts, precision, self.wall_seconds / parts)


def budget_of(evaluator: Evaluator, *, ranked: bool) -> Budget:
    limits = evaluator.ranked if ranked else evaluator.benchmark
    return Budget(limits.samples, limits.seconds * 1e6, evaluator.precision)


BENCHMARK, BENCHMARK_WARM_UP = budget_of(Evaluator(), ranked=False), Budget(100, 0.1e6)
RANKED, RANKED_WARM_UP = budget_of(Evaluator(), ranked=True), Budget(100, 0.01e6)

Sampler = Callable[[], float | None]  # one time in µs, or None once the submission has failed


def standard_error(samples: Sequence[float]) -> float:
    mean = statistics.fmean(samples)
    variance = sum((sample - mean) ** 2 for sample in samples) / (len(samples) - 1)
    return math.sqrt(variance / len(samples))


def is_enough(samples: Sequence[float], budget: Budget, seconds: float) -> bool:
    return len(samples) >= FEWEST_SAMPLES and (
        len(samples) >= budget.samples
        or sum(samples) > budget.summed_us
        or seconds > budget.wall_seconds
        or standard_error(samples) < budget.precision * statistics.fmean(samples)
    )


def take_turns(
    samplers: Sequence[Sampler], budget: Budget, clock: Callable[[], float] = time.monotonic
) -> list[list[float] | None]:
    """Sample all in rounds until each has had enough; one that fails drops out with None.

    One that is done goes on while others need more, so that all means cover the same stretch of
    time. Each round starts one further on, so that none always follows the same neighbour.
    """
    series: dict[int, list[float]] = {index: [] for index in range(len(samplers))}
    waiting = set(series)
    order = list(series)
    started = clock()
    while waiting:
        for index in order:
            sample = samplers[index]()
            if sample is None:
                del series[index]
                waiting.discard(index)
                continue
            series[index].append(sample)
            if is_enough(series[index], budget, (clock() - started) / len(samplers)):
                waiting.discard(index)
        order = [index for index in order[1:] + order[:1] if index in series]
    return [series.get(index) for index in range(len(samplers))]


def summarise(case: CaseResult, samples: list[float]) -> None:
    """As on the server, no outlier is dropped."""
    case.samples_us = samples
    case.mean_us, case.err_us = statistics.fmean(samples), standard_error(samples)
    case.best_us, case.worst_us = min(samples), max(samples)
