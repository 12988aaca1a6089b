"""How well estimates agree with real times that the model was not fitted to."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hipsmith.results import noise
from hipsmith.timing.margin import tested_margin_us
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
    scenarios_us: dict[str, float] = field(default_factory=dict)
    problem: str = ""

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
    by_problem: dict[str, Errors]
    by_author: dict[str, Errors]
    by_case: dict[str, Errors]
    pairs: Order  # whose scores, over the cases that both have, are more than APART apart
    pairs_of_one_author: Order
    pairs_called: Order  # that their margins tell apart, however close the real scores are
    in_range: float  # the share of times within their estimate's margin
    ratios_in_range: float | None  # the same for `diff`, on each case of two files by one author


def validate(predictions: Sequence[Prediction], values: Values) -> Validation:
    files = _grouped(predictions, lambda each: each.file).values()
    pairs = [_Pair(*two, values) for two in itertools.combinations(files, 2) if _shared(*two)]
    apart = [pair for pair in pairs if abs(pair.real) > math.log1p(APART)]
    inside = [
        abs(each.real_us - each.estimate_us) <= tested_margin_us(values, each.estimate_us)
        for each in predictions
    ]
    held = [each for pair in pairs if pair.has_one_author for each in pair.cases_in_range]
    return Validation(
        all=_errors(predictions),
        by_problem={k: _errors(v) for k, v in _grouped(predictions, lambda p: p.problem).items()},
        by_author={k: _errors(v) for k, v in _grouped(predictions, lambda p: p.author).items()},
        by_case={k: _errors(v) for k, v in _grouped(predictions, lambda p: p.case).items()},
        pairs=_order(apart),
        pairs_of_one_author=_order(pair for pair in apart if pair.has_one_author),
        pairs_called=_order(pair for pair in pairs if pair.is_called),
        in_range=statistics.fmean(inside),
        ratios_in_range=statistics.fmean(held) if held else None,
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
        times = [(_time(a, values), _time(b, values)) for a, b in shared]
        first, second = (noise.fold(side, "geom") for side in zip(*times, strict=True))
        ratio = noise.ratio(first, second, 0)
        self.estimated, self.is_called = math.log(ratio.value), ratio.verdict != "too close to call"
        # A case on which both files do the very same tests nothing.
        self.cases_in_range = [
            _holds(noise.ratio(*estimates, 0), a.real_us / b.real_us)
            for (a, b), estimates in zip(shared, times, strict=True)
            if estimates[0] != estimates[1]
        ]


def _time(prediction: Prediction, values: Values) -> noise.Time:
    time, scenarios = prediction.estimate_us, prediction.scenarios_us
    margin = tested_margin_us(values, time)
    return noise.Time(time, scenarios_us=scenarios, estimated=True, margin_us=margin)


def _holds(ratio: noise.Ratio, real: float) -> bool:
    return ratio.interval is not None and ratio.interval[0] <= real <= ratio.interval[1]


def _shared(one: list[Prediction], other: list[Prediction]) -> list[tuple[Prediction, Prediction]]:
    return [(a, b) for a in one for b in other if (a.problem, a.case) == (b.problem, b.case)]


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
