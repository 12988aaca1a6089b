"""Fits the unmeasured constants to real times, by least squares near an estimate's scenarios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipsmith.timing.model import Model, Values, constants, scenario_names

_TIME_SPREAD = 0.03  # the standard deviation of a real time's logarithm
_FLOOR = "idle_us"  # measured on the server, but another machine has its own
_OUTLIER = 3  # in _TIME_SPREADs: a time further off pulls no harder than one this far
_WIDEST_FACTOR = 8
_SMALLEST_CHANGE = 0.01
_STEPS = 40

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Sample:
    """A real time, and the estimate of the same call."""

    real_us: float
    estimate_us: float
    scenarios_us: Mapping[str, float]
    weight: float = 1.0

    @property
    def error(self) -> float:
        return self.estimate_us / self.real_us - 1


class Fit:
    """Takes each estimate as linear in each cost, on either side of its value in `model`.

    Constants are held near `anchors`, by default the shipped ones. Only those in it are fitted.
    """

    def __init__(
        self, model: Model, samples: Sequence[Sample], anchors: Values | None = None
    ) -> None:
        self._anchors = anchors or shipped_anchors()
        self._names = list(self._anchors)
        self._powers = np.array([-1 if constants()[name].is_rate else 1 for name in self._names])
        self._current = self._costs(model.values)
        self._real = np.array([each.real_us for each in samples])
        self._estimates = np.array([each.estimate_us for each in samples])
        self._weights = np.sqrt([each.weight for each in samples])

        scenarios = model.scenarios()
        self._below, self._above = np.ones((2, len(samples), len(self._names)))
        for index, name in enumerate(self._names):
            slopes = {}
            for label in scenario_names(name) if name != _FLOOR else ():
                if step := self._costs(scenarios[label])[index] - self._current[index]:
                    times = np.array([each.scenarios_us[label] for each in samples])
                    slopes[step > 0] = (times - self._estimates) / step
            if slopes:  # a constant at its peak has only one
                self._below[:, index], self._above[:, index] = (
                    slopes[min(slopes)],
                    slopes[max(slopes)],
                )

    def model(self) -> Model:
        """A constant that hardly moves stays at its anchor."""
        values = dict(self._anchors)
        for name, value in zip(self._names, self._solve() ** self._powers, strict=True):
            if abs(value / values[name] - 1) >= _SMALLEST_CHANGE:
                values[name] = float(f"{value:.3g}")
        return Model({n: value for n, value in values.items() if value != constants()[n].value})

    def _costs(self, values: Values) -> Array:
        """Time grows with the inverse of a rate."""
        return np.asarray(np.array([values[name] for name in self._names], float) ** self._powers)

    def _solve(self) -> Array:
        """Damped Gauss-Newton on the logarithms of the costs."""
        spreads = np.array([constants()[name].spread for name in self._names])
        anchors = self._costs(self._anchors)
        least = self._costs({name: each / _WIDEST_FACTOR for name, each in self._anchors.items()})
        most = self._costs(
            {
                n: min(each * _WIDEST_FACTOR, constants()[n].most)
                for n, each in self._anchors.items()
            }
        )
        costs = self._current
        for _ in range(_STEPS):
            slopes = np.where(costs < self._current, self._below, self._above)
            linear = self._estimates + slopes @ (costs - self._current)
            predicted = np.maximum(linear, self._estimates / _WIDEST_FACTOR)
            misses = np.log(predicted / self._real) / _TIME_SPREAD
            robust = self._weights * np.sqrt(_OUTLIER / np.maximum(np.abs(misses), _OUTLIER))
            jacobian = slopes * costs * (robust / (predicted * _TIME_SPREAD))[:, None]
            matrix = np.vstack([jacobian, np.diag(1 / spreads)])
            residuals = np.concatenate([misses * robust, np.log(costs / anchors) / spreads])
            step = np.linalg.lstsq(matrix, residuals, rcond=None)[0]
            costs = costs * np.exp(-np.clip(step, -1, 1) / 2)
            costs = np.clip(costs, np.minimum(least, most), np.maximum(least, most))
        return costs


def shipped_anchors() -> Values:
    unmeasured = {name: each.value for name, each in constants().items() if each.is_unmeasured}
    return {_FLOOR: constants()[_FLOOR].value, **unmeasured}


def prior_anchors() -> Values:
    """What the shipped fit started from."""
    return {name: each.prior for name, each in constants().items() if each.prior is not None}
