"""Values that are off by a factor or a constant: overall, by row or by column."""

import math

import numpy as np

from hipsmith.mismatch.comparison import Comparison, Values
from hipsmith.mismatch.extent import find_region
from hipsmith.mismatch.wording import Mask, first_few, named_span, runs

FEWEST = 4  # wrong elements; fewer would fit anything
UNEXPLAINED = 0.01  # the share of them that a fit may leave


def find_scaling(comparison: Comparison) -> str | None:
    if comparison.count < FEWEST or not np.isfinite(comparison.error).all():
        return None
    got, want, wrong = comparison.got, comparison.want, comparison.wrong
    # Small values would show their rounding more than the factor.
    telling = wrong & (np.abs(want) >= np.median(np.abs(want[wrong])))
    ratios = got / want

    factor = np.median(ratios[telling])
    if _explains(comparison, got / factor, wrong):
        return f"{_extent(comparison, got / factor)} {_number(factor)} times what is expected"
    offset = np.median((got - want)[wrong & (np.abs(want) <= np.median(np.abs(want[wrong])))])
    if _count_wrong(comparison, want + offset, got, wrong) <= UNEXPLAINED * comparison.count:
        return f"{_extent(comparison, got - offset)} {offset:+.4g} from what is expected"

    for axis, noun in ((1, "row"), (0, "column")):
        factors = np.sum(got * want, axis, keepdims=True) / np.sum(want * want, axis, keepdims=True)
        factors = np.where(np.any(wrong, axis, keepdims=True), factors, 1).astype(np.float32)
        if got.shape[axis] >= FEWEST and _explains(comparison, got / factors, np.ones_like(wrong)):
            return _by_line(noun, factors.ravel())

    powers = np.exp2(np.round(np.log2(np.abs(ratios)))) * np.sign(ratios)
    if comparison.count >= FEWEST**2 and _explains(comparison, got / powers, wrong):
        listed = first_few(map(_number, np.unique(powers[telling])))
        return f"each wrong element is off by a power of two or its sign: {listed}"
    return None


def _count_wrong(comparison: Comparison, got: Values, want: Values, among: Mask) -> int:
    return int((among & ~comparison.close(got, want)).sum())


def _explains(comparison: Comparison, mended: Values, among: Mask) -> bool:
    left = _count_wrong(comparison, mended, comparison.want, among)
    return left <= UNEXPLAINED * comparison.count


def _extent(comparison: Comparison, mended: Values) -> str:
    wrong = comparison.wrong
    if comparison.close(mended, comparison.want).mean() >= 1 - UNEXPLAINED:
        return "every element is"
    region = find_region(wrong)
    return f"in {region}, every element is" if region else "every wrong element is"


def _by_line(noun: str, factors: Values) -> str:
    labels = np.array([_number(factor) for factor in factors])
    stretches = sorted(
        (*run, label)
        for label in set(labels.tolist()) - {"1"}
        for run in runs(np.flatnonzero(labels == label))
    )
    listed = (f"{named_span(noun, start, stop)} by {label}" for start, stop, label in stretches)
    return f"each {noun} is off by a factor of its own: {first_few(listed)}"


def _number(factor: float) -> str:
    """A power of two is spelled as one, since that points at an exponent."""
    if not math.isfinite(factor) or factor == 0:
        return f"{factor:g}"
    exponent, sign = round(math.log2(abs(factor))), "-" if factor < 0 else ""
    if abs(abs(factor) / 2.0**exponent - 1) > 0.004:
        return f"{factor:.3g}"
    return f"{sign}{2.0**exponent:g}" if abs(exponent) <= 4 else f"{sign}2^{exponent}"
