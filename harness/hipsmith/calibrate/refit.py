"""Refits the timing model to real times, and tests it on times that it was not fitted to."""

import math
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from hipsmith.calibrate.fit import Fit, Sample, prior_anchors, shipped_anchors
from hipsmith.calibrate.real_times import Observation
from hipsmith.calibrate.validation import Prediction, Validation, error_share, validate
from hipsmith.results.record import score
from hipsmith.timing.clock import Estimate
from hipsmith.timing.model import Model
from hipsmith.timing.recording import Recording, estimate_all

_MOST_ROUNDS = 6
_MOST_FOLDS = 8  # each costs a whole fit, so further groups are left out several at a time
_MOST_VOTES = 18
_WORTHWHILE = 0.002  # of mean error, gained by the last two rounds

# What is left out in turn: the first of these of which the history has more than one.
_GROUPS: dict[str, Callable[[Observation], object]] = {
    "author": lambda each: each.file.author,
    "submission": lambda each: each.file.sha256,
    "case": lambda each: each.real.label,
}


@dataclass(frozen=True)
class Row:
    observation: Observation
    before: Sample  # by the shipped constants
    after: Sample
    left_out: Sample | None  # by a fit to the other groups


@dataclass(frozen=True)
class Outcome:
    model: Model
    rows: list[Row]
    left_out: str | None  # a key of _GROUPS; None if there is too little to leave any out
    validation: Validation | None


def mean_error(samples: Iterable[Sample]) -> float:
    return statistics.fmean(abs(each.error) for each in samples)


class Refit:
    """With `from_priors` it forgets the shipped fit, which saw the published times already."""

    def __init__(
        self,
        observations: Sequence[Observation],
        progress: Callable[[str], None],
        *,
        from_priors: bool = False,
    ) -> None:
        self._observations, self._progress = observations, progress
        self._estimates: dict[tuple[str, bool], dict[Recording, Estimate]] = defaultdict(dict)
        self._from_priors = from_priors
        self._anchors = prior_anchors() if from_priors else shipped_anchors()

    def run(self) -> Outcome:
        model, fitted = self._fit(self._observations, "all times")
        shipped = self._samples(self._observations, Model(), scenarios=False)
        kinds = (name for name, key in _GROUPS.items() if len({*map(key, self._observations)}) > 1)
        kind = next(kinds, None)
        unseen = self._leave_out(_GROUPS[kind]) if kind else {}
        rows = [
            Row(each, shipped[index], fitted[index], unseen.get(index))
            for index, each in enumerate(self._observations)
        ]
        predictions = [_prediction(row.observation, row.left_out) for row in rows if row.left_out]
        if share := error_share(predictions, model.values):
            model = Model(model.changes | {"error_share": share})
        return Outcome(model, rows, kind, validate(predictions, Model().values) if kind else None)

    def _fit(self, observations: Sequence[Observation], label: str) -> tuple[Model, list[Sample]]:
        """Each round fits near the last round's constants, and then replays with the new ones."""
        model = Model(self._anchors if self._from_priors else None)
        self._progress(f"replaying {label}")
        rounds = [(model, samples := self._weighed(observations, model))]
        for number in range(1, _MOST_ROUNDS + 1):
            candidate = Fit(model, samples, self._anchors).model()
            if candidate.values == model.values:
                break
            self._progress(f"fitting {label}, round {number}")
            rounds.append((model := candidate, samples := self._weighed(observations, candidate)))
            losses = [_loss(each) for _, each in rounds]
            if min(losses[:-2], default=math.inf) - min(losses[-2:]) < _WORTHWHILE:
                break
        return min(rounds, key=lambda each: _loss(each[1]))

    def _leave_out(self, key: Callable[[Observation], object]) -> dict[int, Sample]:
        """Each fit starts afresh: one that began at the fit to all would have seen every time."""
        groups = list(dict.fromkeys(map(key, self._observations)))
        folds = [groups.index(key(each)) % _MOST_FOLDS for each in self._observations]
        unseen: dict[int, Sample] = {}
        for fold in sorted(set(folds)):
            inside = {at: each for at, each in enumerate(self._observations) if folds[at] == fold}
            others = [each for at, each in enumerate(self._observations) if at not in inside]
            model, _ = self._fit(others, f"all but group {fold + 1}")
            samples = self._samples([*inside.values()], model)
            unseen |= dict(zip(inside, samples, strict=True))
        return unseen

    def _weighed(self, observations: Sequence[Observation], model: Model) -> list[Sample]:
        samples = zip(self._samples(observations, model), _weights(observations), strict=True)
        return [replace(sample, weight=weight) for sample, weight in samples]

    def _samples(
        self, observations: Sequence[Observation], model: Model, *, scenarios: bool = True
    ) -> list[Sample]:
        """Every fold starts from the same constants, so those are replayed once for all."""
        known = self._estimates[model.version, scenarios]
        new = [call for each in observations for call in each.recordings if call not in known]
        threads = len(os.sched_getaffinity(0))
        estimates = estimate_all(new, model, scenarios=scenarios, threads=threads)
        known.update(zip(new, estimates, strict=True))
        return [_sample(each, [known[call] for call in each.recordings]) for each in observations]


def _sample(observation: Observation, cases: Sequence[Estimate]) -> Sample:
    ranking_by = observation.ranking_by
    scenarios = {
        name: score([case.scenarios_us[name] for case in cases], ranking_by)
        for name in cases[0].scenarios_us
    }
    time = score([case.time_us for case in cases], ranking_by)
    return Sample(observation.real.time_us, time, scenarios)


def _weights(observations: Sequence[Observation]) -> list[float]:
    """Files that do the very same on a case share one vote, and a score has one for each case.

    One author's files for one problem have much in common, so they share at most _MOST_VOTES.
    """
    repeats = Counter(tuple(each.recordings) for each in observations)
    votes = [len(each.recordings) / repeats[tuple(each.recordings)] for each in observations]
    groups = [(each.file.author, each.problem) for each in observations]
    totals: defaultdict[tuple[str, str], float] = defaultdict(float)
    for group, vote in zip(groups, votes, strict=True):
        totals[group] += vote
    shares = (min(_MOST_VOTES / totals[group], 1) for group in groups)
    return [vote * share for vote, share in zip(votes, shares, strict=True)]


def _loss(samples: Sequence[Sample]) -> float:
    errors = [abs(each.error) for each in samples]
    return statistics.fmean(errors, [each.weight for each in samples])


def _prediction(observation: Observation, sample: Sample) -> Prediction:
    file, case = observation.file, observation.real.label
    times = sample.real_us, sample.estimate_us, dict(sample.scenarios_us)
    return Prediction(file.author, file.sha256, case, *times, observation.problem)
