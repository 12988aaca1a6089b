"""What an element was computed from, against what it should have been."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hipsmith.mismatch.inputs import Elements, NamedInputs
from hipsmith.mismatch.products import crossed_terms, crossed_values, repeated_terms
from hipsmith.results.record import Pattern

if TYPE_CHECKING:
    from hipsmith.mismatch.trace import Sources


@dataclass(frozen=True)
class Dependence:
    text: str  # completes a sentence about the element
    pattern: Pattern | None = None
    is_right: bool = False  # it came from just the inputs that it needs
    is_odd: bool = False  # those were multiplied or added wrongly, in a way that has no pattern
    lacks_operand: bool = False  # no part of some operand reaches it


def judge_sources(
    sources: "Sources",
    inputs: NamedInputs,
    operands: list[Elements] | None,
    responds: Callable[[Elements], bool | None],
    *,
    is_nan: bool,
) -> Dependence | None:
    """A claim that an input does or does not matter stands only if changing it bears that out.

    An element that is NaN may stay so whatever changes, and then the trace's word must do.
    """
    read = inputs.at(sources.addresses)
    if not operands:
        return Dependence(f"depends on {inputs.describe(read)}") if read else None
    # What torch has rearranged reaches the kernel from memory of unknown origin.
    seen = [each for each in operands if not sources.from_host or each.keys() & read.keys()]
    unread, foreign = _unread(seen, read), _foreign(operands, read)
    never = f"never depends on {inputs.describe(unread)}"

    if foreign:
        if not (is_nan or responds(foreign)):
            return None
        instead = f", and {never}" if unread and not sources.from_host else ", which it should not"
        return Dependence(f"depends on {inputs.describe(foreign)}{instead}", "wrong-input")
    also = f", and {never}" if unread and not sources.from_host else ""
    if sources.from_outside:
        return Dependence(f"depends on bytes that were read out of bounds{also}", "wrong-input")
    if sources.from_unwritten:
        return Dependence(f"depends on memory that nothing had written{also}")
    if unread and responds(unread) is not False:
        return None
    crossed, is_scale = crossed_terms(sources, inputs, operands)
    if crossed and (is_scale or not unread):
        return Dependence(f"{crossed}, and {never}" if unread else crossed, "wrong-input")
    if unread:
        lacks = any(not each.keys() & read.keys() for each in seen)
        text = f"{never}, and {crossed}" if crossed else never
        return Dependence(text, "unread-input", lacks_operand=lacks)
    if len(seen) < len(operands):
        return None
    if odd := repeated_terms(sources, inputs, operands) or crossed_values(
        sources, inputs, operands
    ):
        return Dependence(odd, is_odd=True)
    return Dependence("depends on just the inputs that it should", is_right=True)


def _unread(operands: list[Elements], read: Elements) -> Elements:
    """Of each operand, what is missing from the input that serves it best."""
    found = {}
    for forms in operands:
        missing = {name: np.setdiff1d(flat, read.get(name, [])) for name, flat in forms.items()}
        name = min(
            forms, key=lambda name: (len(missing[name]) / forms[name].size, name not in read)
        )
        if len(missing[name]):
            found[name] = missing[name]
    return found


def _foreign(operands: list[Elements], read: Elements) -> Elements:
    needed = {name: [each[name].ravel() for each in operands if name in each] for name in read}
    extra = {name: np.setdiff1d(read[name], np.concatenate([[], *needed[name]])) for name in read}
    return {name: flat for name, flat in extra.items() if len(flat)}
