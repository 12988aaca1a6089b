"""Which parameters of one template to try next on one shape."""

import random
import warnings
from collections.abc import Mapping

import optuna

from hipsmith.render import Template

Parameters = dict[str, int]

REPAIR_STEPS = 60
PROBES = 10  # failed repairs that show a template's `search` conditions not to fit a shape
RANDOM_TRIALS = 8  # before Optuna's model of the good region takes over


class Proposer:
    """Optuna's TPE sampler, kept inside the template's limits.

    A template's conditions can rule out 99 of 100 combinations, which no sampler learns from a few
    dozen trials. So a proposal that breaks one is moved to a nearby one that does not, and Optuna
    is told about the point that was really tried.
    """

    def __init__(self, template: Template, shape: Mapping[str, int], seed: int) -> None:
        self.template, self.shape = template, shape
        self._random = random.Random(seed)
        self._values = {name: sorted(item.values) for name, item in template.parameters.items()}
        self._free = [name for name, values in self._values.items() if len(values) > 1]
        # By position among the sorted values, since neighbouring values tend to behave alike.
        self._space: dict[str, optuna.distributions.BaseDistribution] = {
            name: optuna.distributions.IntDistribution(0, len(self._values[name]) - 1)
            for name in self._free
        }
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(
            action="ignore"
        ):  # some releases call `multivariate` experimental
            sampler = optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=True
            )
        self._study = optuna.create_study(sampler=sampler)
        # Conditions such as "enough workgroups to fill the chip" rule out all on a tiny shape.
        if not any(self.repair(template.defaults) for _ in range(PROBES)):
            self.template = template.without_shape_hints()

    def tell(self, parameters: Parameters, time_us: float | None) -> None:
        """Learn from a candidate. One without a time counts as worse than any with one."""
        positions = {name: self._values[name].index(parameters[name]) for name in self._free}
        value = float("inf") if time_us is None else time_us
        self._study.add_trial(
            optuna.trial.create_trial(params=positions, distributions=self._space, value=value)
        )

    def sample(self) -> Parameters:
        trial = self._study.ask(self._space)
        self._study.tell(trial, state=optuna.trial.TrialState.FAIL)  # `tell` adds the real one
        return self.template.defaults | {
            name: self._values[name][at] for name, at in trial.params.items()
        }

    def retile(self, parameters: Parameters) -> Parameters:
        """A sampled tiling, not obscured by sampled values for all the switches too."""
        sampled = self.sample()
        return parameters | {
            name: sampled[name] for name in self.template.tiling_parameters() or sampled
        }

    def vary(self, parameters: Parameters) -> Parameters:
        """A neighbour: one or two parameters moved."""
        names = self._random.sample(
            self._free, min(self._random.choice((1, 1, 2)), len(self._free))
        )
        return parameters | {name: self._other(name, parameters[name]) for name in names}

    def repair(self, parameters: Parameters) -> Parameters | None:
        """Move what stands in a condition's way until none is broken, or give up."""
        obstacles = self.template.obstacles(parameters, self.shape)
        for _ in range(REPAIR_STEPS):
            movable = [name for name in obstacles if name in self._free]
            if not movable:
                break
            name = self._random.choice(movable)
            moved = parameters | {name: self._other(name, parameters[name])}
            remaining = self.template.obstacles(moved, self.shape)
            if len(remaining) <= len(obstacles):
                parameters, obstacles = moved, remaining
        return None if obstacles else parameters

    def _other(self, name: str, value: int) -> int:
        """Another of a parameter's values, the nearer the likelier."""
        values = self._values[name]
        distances = [abs(at - values.index(value)) for at in range(len(values))]
        return self._random.choices(values, [d and 1 / d for d in distances])[0]
