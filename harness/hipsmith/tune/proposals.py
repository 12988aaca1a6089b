"""Which parameters of one template to try next on one shape."""

import random
from collections.abc import Mapping, Sequence

from hipsmith.render import Template

Parameters = dict[str, int]

REPAIR_STEPS = 60
PROBES = 10  # failed repairs that show a template's `search` conditions not to fit a shape
LEAP = 4  # parameters that are drawn anew together, where none is known to set the tiling


class Proposer:
    """A local search, kept inside the template's limits.

    A template's conditions can rule out 99 of 100 combinations, so a proposal that breaks one is
    moved to a nearby one that does not.
    """

    def __init__(self, template: Template, shape: Mapping[str, int], seed: int) -> None:
        self.template, self.shape = template, shape
        self._random = random.Random(seed)
        self._values = {name: sorted(item.values) for name, item in template.parameters.items()}
        self._free = [name for name, values in self._values.items() if len(values) > 1]
        # Conditions such as "enough workgroups to fill the chip" rule out all on a tiny shape.
        if not any(self.repair(template.defaults) for _ in range(PROBES)):
            self.template = template.without_shape_hints()

    def explore(self, start: Parameters) -> Parameters:
        """Somewhere far from `start`, to find the right region."""
        return (
            self._redraw(start, self._free) if self._random.random() < 0.25 else self._leap(start)
        )

    def improve(self, best: Parameters, rivals: Sequence[Parameters]) -> Parameters:
        """Mostly a neighbour of `best`, since only small steps find the bottom of a region."""
        move = self._random.choices((self._step, self._leap, None), (6, 3, bool(rivals)))[0]
        if move:
            return move(best)
        rival = self._random.choice(rivals)  # which may have gained by another step
        return {name: self._random.choice((best[name], rival[name])) for name in best}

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

    def _step(self, parameters: Parameters) -> Parameters:
        names = self._some(self._random.choice((1, 1, 2)))
        return parameters | {name: self._other(name, parameters[name]) for name in names}

    def _leap(self, parameters: Parameters) -> Parameters:
        """Another tiling, not obscured by other values for all the switches too."""
        tiling = sorted(self.template.tiling_parameters())
        return self._redraw(parameters, tiling or self._some(LEAP))

    def _redraw(self, parameters: Parameters, names: Sequence[str]) -> Parameters:
        return parameters | {name: self._random.choice(self._values[name]) for name in names}

    def _some(self, count: int) -> list[str]:
        return self._random.sample(self._free, min(count, len(self._free)))

    def _other(self, name: str, value: int) -> int:
        """Another of a parameter's values, the nearer the likelier."""
        values = self._values[name]
        distances = [abs(at - values.index(value)) for at in range(len(values))]
        return self._random.choices(values, [d and 1 / d for d in distances])[0]
