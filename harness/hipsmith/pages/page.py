"""What the pages share: their frame, and a plot's axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2

from hipsmith import __version__
from hipsmith.results.wording import printable

_STEPS = (1, 2, 5, 10)


@dataclass(frozen=True)
class Axis:
    """A linear scale that starts and ends on round numbers."""

    ticks: list[float]

    @classmethod
    def covering(cls, values: Sequence[float]) -> "Axis":
        low, high = min(values), max(values)
        rough = max(high - low, high / 50) / 5
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in _STEPS if unit * factor * 1.001 >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([index * step for index in range(first, last + 1)])

    def at(self, value: float) -> float:
        """The place of `value`, in percent of the width."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def up(self, value: float) -> float:
        """The place of `value` on an upright axis, in percent from the top."""
        return round(100 - self.at(value), 2)


def render(template: str, title: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hipsmith", "pages"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template(template).render(title=title, version=__version__, **values)
    return printable(page) + "\n"
