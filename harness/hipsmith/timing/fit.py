"""Fits the unmeasured constants to real times, by least squares near an estimate's scenarios."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hipsmith.timing.model import Model, constants, scenario_names

# Standard deviations of logarithms. A few times must not drag a constant far from the shipped one.
_TIME_SPREAD, _CONSTANT_SPREAD, _FLOOR_SPREAD = 0.03, 0.5, 0.2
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

    @property
    def error(self) -> float:
        return self.estimate_us / self.real_us - 1


class Fit:
    """Takes each estimate as linear in each constant, which holds near those of `model`."""

    def __init__(self, model: Model, samples: Sequence[Sample]) -> None:
        varied = [name for name, each in constants().items() if each.is_unmeasured]
        self._names = [_FLOOR, *varied]
        self._shipped = np.array([constants()[name].value for name in self._names], float)
        self._current = np.array([model.values[name] for name in self._names])
        self._real = np.array([each.real_us for each in samples])
        self._estimates = np.array([each.estimate_us for each in samples])
        scenarios = model.scenarios()

        def slope(sample: Sample, name: str) -> float:
            low, high = scenario_names(name)
            gained = sample.scenarios_us[high] - sample.scenarios_us[low]
            return gained / (scenarios[high][name] - scenarios[low][name])

        self._slopes = np.array([[1.0, *(slope(each, n) for n in varied)] for each in samples])

    def model(self) -> Model:
        values = self._solve(np.ones(len(self._real), bool))
        moved = np.abs(values / self._shipped - 1) >= _SMALLEST_CHANGE
        pairs = zip(self._names, values, moved, strict=True)
        return Model({name: float(f"{value:.3g}") for name, value, keep in pairs if keep})

    def left_out_errors(self, groups: Sequence[object]) -> list[float]:
        """Each time's error under a fit to the times of the other groups."""
        errors = np.zeros(len(groups))
        for group in set(groups):
            inside = np.array([each == group for each in groups])
            errors[inside] = (self._predict(self._solve(~inside)) / self._real - 1)[inside]
        return [float(each) for each in errors]

    def _predict(self, values: Array) -> Array:
        linear = self._estimates + self._slopes @ (values - self._current)
        return np.asarray(np.maximum(linear, self._estimates / _WIDEST_FACTOR), float)

    def _solve(self, chosen: NDArray[np.bool_]) -> Array:
        """Damped Gauss-Newton on the logarithms of the constants."""
        spreads = np.array([_FLOOR_SPREAD, *[_CONSTANT_SPREAD] * (len(self._names) - 1)])
        peaks = np.array([constants()[name].most for name in self._names])
        least, most = (
            self._shipped / _WIDEST_FACTOR,
            np.minimum(self._shipped * _WIDEST_FACTOR, peaks),
        )
        values = self._current
        for _ in range(_STEPS):
            predicted = self._predict(values)
            misses = np.log(predicted / self._real) / _TIME_SPREAD
            weights = chosen * np.sqrt(_OUTLIER / np.maximum(np.abs(misses), _OUTLIER))
            slopes = self._slopes * values / (predicted * _TIME_SPREAD)[:, None]
            matrix = np.vstack([slopes * weights[:, None], np.diag(1 / spreads)])
            residuals = np.concatenate([misses * weights, np.log(values / self._shipped) / spreads])
            step = np.linalg.lstsq(matrix, residuals, rcond=None)[0]
            values = np.clip(values * np.exp(-np.clip(step, -1, 1) / 2), least, most)
        return values
