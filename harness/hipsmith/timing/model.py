"""The model's constants: as shipped, as a workspace refits them, and as scenarios vary them."""

import functools
import hashlib
import json
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hipsmith.errors import UsageError

Values = Mapping[str, float]

_FACTORS = {"halved": 0.5, "doubled": 2.0}
_WIDEST_FACTOR = 100  # from the shipped value; more is a typing error


@dataclass(frozen=True)
class Constant:
    value: float
    kind: Literal["measured", "published", "fitted", "assumed"]
    source: str
    most: float = math.inf  # a published peak
    prior: float | None = None  # of a fitted one: its value before the fit
    spread: float = 0.5  # how far a fit may readily move it: the deviation of its logarithm
    subject: str = ""  # of an assumed one: what a kernel does that leans on it
    is_rate: bool = False  # more of it takes less time

    @property
    def is_unmeasured(self) -> bool:
        return self.kind in ("fitted", "assumed")


@functools.cache
def _read_shipped() -> tuple[int, dict[str, Constant]]:
    tables = tomllib.loads(Path(__file__).with_name("constants.toml").read_text("utf-8"))
    version = tables.pop("version")
    return version, {name: Constant(**table) for name, table in tables.items()}


def constants() -> dict[str, Constant]:
    return _read_shipped()[1]


def scenario_names(constant: str) -> list[str]:
    """With the constant halved, and then doubled."""
    return [f"{constant} {word}" for word in _FACTORS]


class Model:
    """The shipped constants, with `changes` in place of some."""

    def __init__(self, changes: Values | None = None) -> None:
        self.changes = dict(changes or {})
        for name, value in self.changes.items():
            _check(name, value)
        shipped = {name: float(each.value) for name, each in constants().items()}
        self.values: Values = shipped | self.changes

    @property
    def version(self) -> str:
        """Estimates are comparable if this is equal."""
        digest = hashlib.sha256(json.dumps(dict(self.values)).encode()).hexdigest()[:8]
        return f"{_read_shipped()[0]}-{digest}{'-calibrated' if self.changes else ''}"

    def scenarios(self) -> dict[str, Values]:
        return {
            label: {**self.values, name: min(self.values[name] * factor, constant.most)}
            for name, constant in constants().items()
            if constant.is_unmeasured
            for label, factor in zip(scenario_names(name), _FACTORS.values(), strict=True)
        }


def _check(name: str, value: object) -> None:
    if name not in constants():
        raise UsageError(f"the timing model has no constant {name!r}")
    shipped = constants()[name].value
    low, high = shipped / _WIDEST_FACTOR, shipped * _WIDEST_FACTOR
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise UsageError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
