"""How far a time can be trusted, and so whether two times differ.

The textbook standard error is far too small for a GPU. Neighbouring samples move together, a whole
run is shifted by clocks, temperature and where memory fell, and the server rounds what it prints.
Each of those has a term here; docs/timing.md gives the method.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from hipsmith.results.record import CaseResult, range_of, score, score_margin

Verdict = Literal["faster", "slower", "within noise", "too close to call"]

# Standard deviations, as fractions of the time, that no number of samples averages away.
# Repeated runs on an H200 gave 0.55% for a whole run, and 1.0% more for each case.
SEPARATE_DRIFT = 0.008  # of a whole run
INTERLEAVED_DRIFT = 0.004  # what is left of that when two submissions take turns
# Each GPU context adds a time of its own to every launch, whatever its streams, events, buffers and
# code: 0.05 to 0.07 µs on an H200. Only a mean over several contexts shrinks it.
CONTEXT_OFFSET_US = 0.065
CASE_DRIFT = 0.01  # of one case in one context, independently of the others

# Of an estimate that states no margin of its own, as a fraction.
_UNSTATED_MARGIN = 0.05
# The model errs alike on files that answer alike to its constants. These margins of a ratio held
# nine published pairs in ten: of files that answer the same, and from _FAR_APART on.
_NEAR_MARGIN, _FAR_MARGIN = 0.05, 0.09
_FAR_APART = 0.25  # the norm, over all scenarios, of the changes in the ratio's logarithm

# The timer ticks coarsely, so the official stopping rule can end a case on three equal samples.
# This spread, divided by the number of samples, stands in for the one that they failed to show.
_UNSEEN_SPREAD = 0.04
_BLOCKS = 8
_INTERRUPTION_FACTOR = 2  # times the median
_INTERRUPTION_SHARE = 0.02
_INTERRUPTION_EFFECT = 0.005  # on the mean
_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Time:
    """A case's time, or a score, with what is known of its error."""

    mean_us: float
    error: float = 0.0  # standard error, as a fraction
    rounding: float = 0.0  # the most that printing changed it, as a fraction
    scenarios_us: dict[str, float] = field(default_factory=dict)
    estimated: bool = False
    trimmed: bool = False  # the mean leaves out a few wild samples
    margin_us: float | None = None  # of an estimate
    untested: frozenset[str] = frozenset()  # what makes that margin wider than usual
    contexts: int = 1

    @property
    def range_us(self) -> tuple[float, float] | None:
        return range_of(self.mean_us, self.margin_us, self.scenarios_us)

    @property
    def model_error(self) -> float:
        """The fraction by which the model is off at most, nine times in ten."""
        if not self.estimated:
            return 0.0
        return _UNSTATED_MARGIN if self.margin_us is None else self.margin_us / self.mean_us


@dataclass(frozen=True)
class Ratio:
    """A time over the baseline's. The interval is 95% for real times, a range for estimates."""

    value: float
    interval: tuple[float, float] | None
    verdict: Verdict


def time_of(case: CaseResult, *, estimated: bool) -> Time | None:
    mean = case.mean_us
    if not mean or case.passed is False:
        return None
    if estimated:
        scenarios = {name: time for name, time in case.scenarios_us.items() if time}
        return Time(
            mean,
            scenarios_us=scenarios,
            estimated=True,
            margin_us=case.margin_us,
            untested=frozenset(case.untested),
        )
    error, trimmed = (case.err_us or 0.0) / mean, False
    if samples := [sample for sample in case.samples_us if sample]:
        kept = _uninterrupted(samples)
        if trimmed := len(kept) < len(samples):
            mean = statistics.fmean(kept)
        error = math.hypot(_standard_error(kept) / mean, _UNSEEN_SPREAD / len(kept))
    rounding = (case.resolution_us or 0.0) / 2 / mean
    contexts = max(case.contexts, 1)
    error = math.hypot(error, CASE_DRIFT / math.sqrt(contexts))
    return Time(mean, error, rounding, trimmed=trimmed, contexts=contexts)


def fold(times: Sequence[Time], ranking_by: str) -> Time:
    """The score of several cases. Their errors are independent; their rounding may all add up."""
    means = [time.mean_us for time in times]
    shares = {"mean": means, "last": [0.0] * (len(times) - 1) + [1.0]}.get(
        ranking_by, [1.0] * len(times)
    )
    weighted = [(share / sum(shares), time) for share, time in zip(shares, times, strict=True)]
    margins = [time.margin_us for time in times if time.margin_us is not None]
    return Time(
        mean_us=score(means, ranking_by),
        error=math.hypot(*(weight * time.error for weight, time in weighted)),
        rounding=sum(weight * time.rounding for weight, time in weighted),
        scenarios_us={
            name: score([time.scenarios_us.get(name, time.mean_us) for time in times], ranking_by)
            for name in sorted({name for time in times for name in time.scenarios_us})
        },
        estimated=any(time.estimated for time in times),
        trimmed=any(time.trimmed for time in times),
        contexts=min(time.contexts for time in times),
        margin_us=score_margin(means, margins, ranking_by) if len(margins) == len(times) else None,
        untested=frozenset().union(*(time.untested for time in times)),
    )


def ratio(time: Time, baseline: Time, drift: float, among: int = 1) -> Ratio:
    """`time` over `baseline`, where each real run may be off as a whole by `drift`.

    The intervals of the `among` cases of one comparison all hold together, 19 times in 20.
    """
    value = time.mean_us / baseline.mean_us
    # A constant has one true value, so both sides are varied together.
    varied = [
        time.scenarios_us.get(name, time.mean_us)
        / baseline.scenarios_us.get(name, baseline.mean_us)
        for name in time.scenarios_us | baseline.scenarios_us
    ]
    distance = math.hypot(*(math.log(each / value) for each in varied))
    model_error = 1 + _margin_of_ratio(time, baseline, distance)
    varied += [value / model_error, value * model_error]
    real = [side for side in (time, baseline) if not side.estimated]
    deviations = statistics.NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / among)
    spread = deviations * math.hypot(*(math.hypot(side.error, drift) for side in real))
    margin = 1 + spread + time.rounding + baseline.rounding
    low, high = min(varied) / margin, max(varied) * margin

    undecided: Verdict = "within noise" if len(real) == 2 else "too close to call"
    verdict: Verdict = "slower" if low > 1 else "faster" if high < 1 else undecided
    return Ratio(value, (low, high), verdict)


def _margin_of_ratio(one: Time, other: Time, distance: float) -> float:
    """For what the model leaves out. Its errors on two files are mostly the same, and cancel."""
    independent = math.hypot(one.model_error, other.model_error)
    if one.untested != other.untested or not (one.scenarios_us and other.scenarios_us):
        return independent
    related = _NEAR_MARGIN + (_FAR_MARGIN - _NEAR_MARGIN) * min(distance / _FAR_APART, 1)
    return min(related, independent)


def _uninterrupted(samples: list[float]) -> list[float]:
    """Drop rare, wild samples if they move the mean. A commoner tail is the kernel's own."""
    limit = _INTERRUPTION_FACTOR * statistics.median(samples)
    most = math.ceil(_INTERRUPTION_SHARE * len(samples))
    kept = [sample for sample in samples if sample <= limit]
    matters = statistics.fmean(samples) > statistics.fmean(kept) * (1 + _INTERRUPTION_EFFECT)
    return kept if matters and len(samples) - len(kept) <= most else samples


def _standard_error(samples: list[float]) -> float:
    """The larger of the samples' own and that of consecutive blocks, which sees slow drift."""
    count = len(samples)
    if count < 2 * _BLOCKS:
        return _error_of_mean(samples)
    blocks = [
        statistics.fmean(samples[index * count // _BLOCKS : (index + 1) * count // _BLOCKS])
        for index in range(_BLOCKS)
    ]
    return max(_error_of_mean(samples), _error_of_mean(blocks))


def _error_of_mean(values: list[float]) -> float:
    count, mean = len(values), statistics.fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / max(count * (count - 1), 1))
