"""Patterns that the values alone show, on seeded random outputs."""

import pytest
import torch
from hipsmith.mismatch.comparison import USUAL_TOLERANCE, Comparison
from hipsmith.mismatch.inputs import NamedInputs
from hipsmith.mismatch.verdict import Mismatch

SHAPES = [(4, 192), (20, 128), (64, 256)]


def noise(like):
    return 20 * torch.randn(like.shape)


def changed(where, value):
    def change(c):
        c[where] = value(c[where])
        return c

    return change


def tiles_transposed(c):
    whole = len(c) // 16 * 16
    c[:whole] = (
        c[:whole]
        .unflatten(0, (-1, 16))
        .unflatten(2, (-1, 16))
        .transpose(1, 3)
        .flatten(2)
        .flatten(0, 1)
    )
    return c if whole else c.flip(0)


def tiles_swapped(c):
    c[:4, :16], c[-4:, 32:48] = c[-4:, 32:48].clone(), c[:4, :16].clone()
    return c


def scattered(share):
    return lambda c: torch.where(torch.rand(c.shape) < share, noise(c), c)


FAULTS = {
    "rows shuffled": ("permuted", lambda c: c.roll(1, 0)),
    "columns shuffled": ("permuted", lambda c: c[:, torch.randperm(c.shape[1])]),
    "tiles transposed": ("permuted", tiles_transposed),
    "two tiles swapped": ("permuted", tiles_swapped),
    "stored by columns": ("permuted", lambda c: c.T.reshape(c.shape)),
    "doubled": ("scaled", lambda c: 2 * c),
    "negated": ("scaled", lambda c: -c),
    "a few percent more": ("scaled", lambda c: 1.05 * c),
    "a constant added": ("scaled", lambda c: c + 1),
    "by row": ("scaled", lambda c: c * (2.0 + torch.arange(len(c)) % 3)[:, None]),
    "by column": ("scaled", lambda c: c * 2.0 ** (torch.arange(c.shape[1]) % 5 - 2)),
    "one tile halved": ("scaled", changed((slice(4), slice(16, 32)), lambda part: part / 2)),
    "last row zero": ("region", changed(-1, torch.zeros_like)),
    "right edge NaN": ("region", changed((..., slice(-8, None)), lambda part: part * torch.nan)),
    "odd columns": ("region", changed((..., slice(1, None, 2)), noise)),
    "one tile": ("region", changed((slice(4), slice(48, 96)), noise)),
    "small errors": ("rounding", lambda c: c + 0.005 * noise(c)),
    "errors that a lost term could make": (None, lambda c: c + 0.1 * noise(c)),
    "unrelated": (None, noise),
    "all zero": ("zeros", torch.zeros_like),
    "all NaN": (None, lambda c: c * torch.nan),
    "a few scattered": (None, scattered(0.02)),
    "most scattered": (None, scattered(0.7)),
    "one element": (None, changed((1, 7), lambda value: value + 50)),
    "columns at random": (None, lambda c: torch.where(torch.rand(c.shape[1]) < 0.5, noise(c), c)),
}


def explain(fault, shape, seed=0):
    torch.manual_seed(seed)
    exact = noise(torch.empty(shape))
    comparison = Comparison(fault(exact.clone()).bfloat16(), exact.bfloat16(), USUAL_TOLERANCE)
    return Mismatch(comparison, 0, NamedInputs(None, {}, None)).finding("entry.py", 1)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_pattern_on_any_shape(name):
    pattern, fault = FAULTS[name]
    for seed, shape in enumerate(SHAPES * 2):
        finding = explain(fault, shape, seed)
        assert finding.pattern == pattern, (shape, seed, finding.message)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda c: c[[*range(4), *range(16, 20), *range(8, 32)]], "rows 4-7 hold rows 16-19"),
        (tiles_transposed, "each 16×16 tile is transposed"),
        (tiles_swapped, "[0:4, 0:16] holds [28:32, 32:48]"),
        (torch.zeros_like, "the output is all zeros"),
        (lambda c: c / 256, "every element is 2^-8 times"),
        (FAULTS["by row"][1], "row 0 by 2, row 1 by 3, row 2 by 4"),
        (FAULTS["odd columns"][1], "column 1 of every 2"),
        (changed((slice(16, 32), slice(32, 64)), noise), "rows 16-31 and columns 32-63"),
    ],
)
def test_the_message_gives_the_particulars(fault, words):
    assert words in explain(fault, (32, 128)).message


@pytest.mark.parametrize("shape", [(), (1,), (3, 1), (300,), (2, 3, 40)])
def test_an_output_of_any_rank_is_described(shape):
    expected = torch.ones(shape)
    comparison = Comparison(expected * torch.inf, expected, USUAL_TOLERANCE)
    assert f"{expected.numel()} infinite" in comparison.describe()
    assert Mismatch(comparison, 0, NamedInputs(None, {}, None)).finding("", 1).pattern is None


def test_the_map_and_the_typical_errors():
    expected = torch.full((32, 128), 10.0)
    output = expected.clone()
    output[16:, 64:] = 12
    output[0, 0] = 1000
    lines = Comparison(output, expected, USUAL_TOLERANCE).describe().splitlines()
    assert "typical: off by 2, where the expected values are about ±10" in lines
    assert [line.split() for line in lines[-7:-4]] == [
        ["0-3", "+" + "." * 63],
        ["4-15", "." * 64],
        ["16-31", "." * 32 + "#" * 32],
    ]
