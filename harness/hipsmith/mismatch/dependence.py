"""What an element was computed from, against what it should have been."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hipsmith.mismatch.inputs import Elements, Inputs
from hipsmith.results.record import Pattern

if TYPE_CHECKING:
    from hipsmith.mismatch.trace import Sources


@dataclass(frozen=True)
class Dependence:
    text: str  # completes a sentence about the element
    pattern: Pattern | None = None
    is_right: bool = False  # it came from just the inputs that it needs
    lacks_operand: bool = False  # no part of some operand reaches it


def judge_sources(
    sources: "Sources",
    inputs: Inputs,
    operands: list[Elements] | None,
    responds: Callable[[Elements], bool | None],
) -> Dependence | None:
    """A claim that an input does or does not matter stands only if changing it bears that out."""
    read = inputs.at(sources.addresses)
    if not operands:
        return Dependence(f"depends on {inputs.describe(read)}") if read else None
    # What torch has rearranged reaches the kernel from memory of unknown origin.
    seen = [each for each in operands if sources.is_whole or each.keys() & read.keys()]
    unread, foreign = _unread(seen, read), _foreign(operands, read)
    never = f"never depends on {inputs.describe(unread)}"

    if foreign:
        if not responds(foreign):
            return None
        instead = f", and {never}" if unread and sources.is_whole else ", which it should not"
        return Dependence(f"depends on {inputs.describe(foreign)}{instead}", "wrong-input")
    if unread and responds(unread) is not False:
        return None
    crossed, is_scale = _crossed_terms(sources, inputs)
    if crossed and (is_scale or not unread):
        return Dependence(f"{crossed}, and {never}" if unread else crossed, "wrong-input")
    if unread:
        lacks = any(not each.keys() & read.keys() for each in seen)
        text = f"{never}, and {crossed}" if crossed else never
        return Dependence(text, "unread-input", lacks_operand=lacks)
    if len(seen) < len(operands):
        return None
    if repeated := _repeated_terms(sources, inputs, operands, read):
        return Dependence(repeated, "wrong-input")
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


def _crossed_terms(sources: "Sources", inputs: Inputs) -> tuple[str | None, bool]:
    """The first product of factors from different terms, and whether a scale is to blame."""
    for product in sources.factors:
        traced = [(factor, ends) for factor, ends in enumerate(product) if ends[0, 0]]
        for factor, ends in traced[1:]:
            if not np.array_equal(ends[:, 1], traced[0][1][:, 1]):
                first, other = (_name_ends(inputs, each[:, 0]) for each in (traced[0][1], ends))
                verb = "scales the block of" if factor >= 2 else "multiplies the block of"
                joint = "by a scale that comes from" if factor >= 2 else "by that of"
                return f"{verb} {first} {joint} {other}", factor >= 2
    return None, False


def _name_ends(inputs: Inputs, addresses: np.ndarray) -> str:
    return inputs.describe(inputs.at(addresses))


def _repeated_terms(
    sources: "Sources", inputs: Inputs, operands: list[Elements], read: Elements
) -> str | None:
    """Terms that more products contribute to than to others, where each product has one term."""
    ends = sources.factors[:, 0]
    if len(ends) == 0 or not ends[:, 0, 0].all() or (ends[:, 0, 1] != ends[:, 1, 1]).any():
        return None
    counts = np.bincount(ends[:, 0, 1])
    forms = [(name, flat) for name, flat in operands[0].items() if name in read and flat.ndim == 2]
    if not forms or counts.min() == 0 or counts.max() == counts.min():
        return None
    name, flat = forms[0]
    repeated = flat[np.flatnonzero(counts > counts.min())]
    return f"adds the products of {inputs.describe({name: repeated.ravel()})} more than once"
