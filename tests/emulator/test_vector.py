"""Vector arithmetic against Python's own."""

import math
from fractions import Fraction

import numpy as np
import pytest
from emulator.formats import assert_same, awkward, decode, encode, pack, unpack, width
from emulator.snippets import SOME, Snippets, State, active
from emulator.vector_cases import CASES, element_count, element_type

REDUCTION = "; ".join(f"v_trig_preop_f64 v[{2 * i + 2}:{2 * i + 3}], v[0:1], {i}" for i in range(3))
SNIPPETS = Snippets([*(each.text for each in CASES), REDUCTION])


def _fill(state, register, kind, chance):
    """Sets an operand, with noise in the bits that it does not use. Returns each lane's value."""
    name, count = element_type(kind), element_count(kind)
    bits = width(name)
    codes = awkward(name, chance, (64, count))
    noise = unpack(state.get(register, np.uint32, 2), 1, 64)
    noise[:, : bits * count] = unpack(pack(codes, bits), 1, bits * count)
    state.put(register, pack(noise, 1))
    if "f" in name:
        values = [list(row) for row in decode(name, codes)]
    else:
        values = [
            [c - (name[0] == "i") * (c >> bits - 1 << bits) for c in row] for row in codes.tolist()
        ]
    return values if count > 1 else [row[0] for row in values]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.text[:60])
def test_each_active_lane_computes_what_python_does(case):
    name, count = element_type(case.types[0]), element_count(case.types[0])
    bits = width(name)
    for seed in range(3):
        before, chance = State.random(seed), np.random.default_rng(seed)
        operands = [_fill(before, 2 * slot, kind, chance) for slot, kind in enumerate(case.types)]
        with np.errstate(all="ignore"):
            lanes = zip(*operands, strict=True)
            results = [case.function(*values[case.types[0][0] != "+" :]) for values in lanes]
        if "f" in name:
            expected = encode(name, np.array(results, np.float64))
        else:
            expected = (np.array(results, object) % 2**bits).astype(np.uint64)

        after, on = SNIPPETS.run(case.text, before, SOME), active(SOME)
        got = unpack(after.get(0, np.uint32, 2), bits, count)
        assert_same(name, got[on], expected.reshape(64, count)[on])
        assert (after.v[:2, ~on] == before.v[:2, ~on]).all()
        if bits * count == 16:
            assert (after.v[0] >> 16 == (before.v[0] >> 16) * (case.rest == "kept"))[on].all()


def test_three_parts_of_two_over_pi_reduce_any_angle():
    before = State.random()
    angles = np.ldexp(np.random.default_rng(0).uniform(1, 2, 64), np.arange(64) * 16)
    before.put(0, angles)
    parts = SNIPPETS.run(REDUCTION, before).get(2, np.float64, 6)
    for angle, three in zip(angles, parts, strict=True):
        quarters = (
            Fraction(angle) * sum(map(Fraction, three)) / (2**128 if angle >= 2.0**945 else 1)
        )
        assert math.sin(quarters % 4 * math.pi / 2) == pytest.approx(math.sin(angle), abs=1e-12)
