"""How well estimates agree with real times that the model was not fitted to."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hipsmith.timing.call import margin_us
from hipsmith.timing.model import Values

APART = 0.05  # real times that are closer than this have no order worth predicting
COVERAGE = 0.9
FEWEST_FOR_A_RANGE = 20  # times


@dataclass(frozen=True)
class Prediction:
    author: str
    file: str
    case: str
    real_us: float
    estimate_us: float

    @property
    def error(self) -> float:
        return self.estimate_us / self.real_us - 1


@dataclass(frozen=True)
class Errors:
    times: int
    median: float  # of the errors' sizes
    worst: float  # with its sign, positive for an estimate that is too high
    bias: float  # the median of the signed errors


@dataclass(frozen=True)
class Order:
    pairs: int
    right: int


@dataclass(frozen=True)
class Validation:
    """The fields' names are the keys of `calibrate --json`. A pair of files counts once."""

    all: Errors
    by_author: dict[str, Errors]
    by_case: dict[str, Errors]
    pairs: Order  # whose scores, over the cases that both have, are more than APART apart
    pairs_of_one_author: Order
    pairs_called: Order  # that their margins tell apart, however close the real scores are
    in_range: float  # the share of times within their estimate's margin


def validate(predictions: Sequence[Prediction], values: Values) -> Validation:
    files = _grouped(predictions, lambda each: each.file).values()
    pairs = [_Pair(*two, values) for two in itertools.combinations(files, 2) if _shared(*two)]
    apart = [pair for pair in pairs if abs(pair.real) > math.log1p(APART)]
    inside = [
        abs(each.real_us - each.estimate_us) <= margin_us(values, each.estimate_us)
        for each in predictions
    ]
    return Validation(
        all=_errors(predictions),
        by_author={k: _errors(v) for k, v in _grouped(predictions, lambda p: p.author).items()},
        by_case={k: _errors(v) for k, v in _grouped(predictions, lambda p: p.case).items()},
        pairs=_order(apart),
        pairs_of_one_author=_order(pair for pair in apart if pair.has_one_author),
        pairs_called=_order(pair for pair in pairs if abs(pair.estimated) > pair.margin),
        in_range=statistics.fmean(inside),
    )


def error_share(predictions: Sequence[Prediction], values: Values) -> float | None:
    """The least value of that constant whose margins hold COVERAGE of the real times."""
    if len(predictions) < FEWEST_FOR_A_RANGE:
        return None
    shares = sorted(
        abs(each.real_us - each.estimate_us) / max(each.estimate_us - values["idle_us"], 1.0)
        for each in predictions
    )
    return max(math.ceil(100 * shares[math.ceil(COVERAGE * len(shares)) - 1]), 1) / 100


class _Pair:
    """Logarithms of the ratio of two files' scores."""

    def __init__(self, one: list[Prediction], other: list[Prediction], values: Values) -> None:
        shared = _shared(one, other)
        self.has_one_author = one[0].author == other[0].author
        self.real = statistics.fmean(math.log(a.real_us / b.real_us) for a, b in shared)
        self.estimated = statistics.fmean(
            math.log(a.estimate_us / b.estimate_us) for a, b in shared
        )
        margins = (
            statistics.fmean(
                margin_us(values, each.estimate_us) / each.estimate_us for each in side
            )
            for side in zip(*shared, strict=True)
        )
        self.margin = math.log1p(math.hypot(*margins))


def _shared(one: list[Prediction], other: list[Prediction]) -> list[tuple[Prediction, Prediction]]:
    return [(a, b) for a in one for b in other if a.case == b.case]


def _order(pairs: Iterable[_Pair]) -> Order:
    agreements = [pair.real * pair.estimated > 0 for pair in pairs]
    return Order(len(agreements), sum(agreements))


def _errors(predictions: Sequence[Prediction]) -> Errors:
    errors = [each.error for each in predictions]
    sizes = statistics.median(map(abs, errors))
    return Errors(len(errors), sizes, max(errors, key=abs), statistics.median(errors))


def _grouped(
    predictions: Sequence[Prediction], key: Callable[[Prediction], str]
) -> dict[str, list[Prediction]]:
    groups = defaultdict(list)
    for each in predictions:
        groups[key(each)].append(each)
    return groups
