"""Whether the matrix instructions multiplied the inputs that belong together."""

from typing import TYPE_CHECKING

import numpy as np

from hipsmith.mismatch.inputs import Elements, NamedInputs, addresses_of
from hipsmith.mismatch.wording import Indices

if TYPE_CHECKING:
    from hipsmith.mismatch.trace import Sources


def crossed_terms(
    sources: "Sources", inputs: NamedInputs, operands: list[Elements]
) -> tuple[str | None, bool]:
    """The first product of factors from different terms, and whether a scale is to blame."""
    addresses, terms = sources.factors[..., 0], sources.factors[..., 1]
    for left, right in ((0, 1), (0, 2), (1, 3), (0, 3), (1, 2)):
        are_traced = (addresses[:, left, 0] > 0) & (addresses[:, right, 0] > 0)
        if len(found := np.flatnonzero(are_traced & (terms[:, left] != terms[:, right]).any(1))):
            ends = sources.factors[found[0]]
            first, second = (_name_terms(inputs, operands, ends[each]) for each in (left, right))
            if right < 2:
                return f"multiplies {first} by {second}", False
            return f"takes the scale for {first} from {second}", True
    return None, False


def repeated_terms(sources: "Sources", inputs: NamedInputs, operands: list[Elements]) -> str | None:
    """The first term that has more products than others, where each product has one term."""
    ends = sources.factors[:, 0]
    if len(ends) == 0 or not ends[:, 0, 0].all() or (ends[:, 0, 1] != ends[:, 1, 1]).any():
        return None
    counts = np.bincount(ends[:, 0, 1])
    if counts.min() == 0 or counts.max() == counts.min():
        return None
    product = np.argmax(counts[ends[:, 0, 1]] > counts.min())
    return f"adds the products of {_name_terms(inputs, operands, ends[product])} more than once"


def crossed_values(sources: "Sources", inputs: NamedInputs, operands: list[Elements]) -> str | None:
    """The first two values that were multiplied although they lie at different places of a term."""
    pairs = sources.signs[(sources.signs[..., 0] > 0).all(axis=1)]
    places = np.full(pairs.shape[:2], np.nan)  # in terms, from the start of the sum
    finest = 1
    for name, flat in (item for each in operands for item in each.items() if item[1].ndim == 2):
        size, starts = inputs.tensors[name].element_size(), addresses_of(inputs.tensors[name], flat)
        order = np.argsort(starts, axis=None)
        element = order[np.searchsorted(starts.ravel()[order], pairs[..., 0], "right") - 1]
        byte = pairs[..., 0] - starts.flat[element]
        if (inside := (byte >= 0) & (byte < size)).any():
            bit = 8 * byte + np.floor(np.log2(pairs[..., 1]))
            places[inside] = ((element + (bit + 0.5) / (8 * size)) / flat.shape[1])[inside]
            finest = max(finest, flat.shape[1])
    crossed = np.flatnonzero(np.abs(np.diff(np.floor(places * finest), axis=1)) > 0)
    if len(crossed) == 0:
        return None
    first, second = (_name_value(inputs, *each) for each in pairs[crossed[0]].tolist())
    return f"multiplies {first} by {second}"


def _name_terms(inputs: NamedInputs, operands: list[Elements], ends: Indices) -> str:
    """`ends` has a byte's address and its term, for the first and the last term of a factor."""
    (name,) = inputs.at(ends[:1, 0])
    flat = next(each[name] for each in operands if name in each)
    return inputs.describe({name: flat[ends[:, 1]].ravel()})


def _name_value(inputs: NamedInputs, address: int, mask: int) -> str:
    elements = inputs.at(np.array([address]))
    is_nibble = mask in (0x08, 0x80) and all(
        inputs.tensors[n].element_size() == 1 for n in elements
    )
    part = f" (bit {mask.bit_length() - 1} is its sign)" if is_nibble else ""
    return inputs.describe(elements) + part
