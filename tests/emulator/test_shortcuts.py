"""The faster forms of hot instructions give the same bits as their general rows."""

import numpy as np
import pytest
from emulator.snippets import ALL, SOME, Snippets, State
from emulator.test_matrix import SCALES, apply_scales, blocks, scaled

TEXTS = [
    "v_cmp_lt_u32 vcc, v0, v1; v_cndmask_b32 v4, -v0, |v1|, vcc",
    "v_max_f32 v0, v0, -v1",
    "v_min_f32 v4, v0, v1",
    "v_max3_f32 v4, |v0|, v1, v2",
    "v_pk_max_u16 v4, v0, v1",
    "v_pk_max_i16 v1, v0, v1",
    "v_lshl_add_u64 v[0:1], v[0:1], 0, v[6:7]",
    "v_lshl_add_u64 v[4:5], v[6:7], 3, s[2:3]",
    "v_cvt_scalef32_pk_fp4_bf16 v4, v0, v2",
    "v_cvt_scalef32_pk_fp4_bf16 v0, v0, v2 op_sel:[0,0,1,1]",
    "v_cvt_scalef32_pk_fp4_f32 v4, v0, -v1, v2 op_sel:[0,0,1,0]",
]
PRODUCTS = {edge: scaled(edge, "fp4", "fp4") for edge in (16, 32)}
SNIPPETS = Snippets([*TEXTS, *PRODUCTS.values()])


def floats_near_ties(chance, exponent):
    """In both halves of a word: zeros, FP4's ties, and the values next to them."""
    halves = chance.integers(0, 2, (2, 64)) << 15 | chance.integers(0, 8, (2, 64)) << 4
    halves |= np.clip(exponent + chance.integers(-4, 4, (2, 64)), 1, 253) << 7
    halves += chance.integers(-1, 2, (2, 64)) * (exponent > 6)
    halves &= np.where(chance.random((2, 64)) < 0.2, 0x8000, 0xFFFF)
    return halves[0] << 16 | chance.choice([halves[1], halves[1] & 1])


@pytest.mark.parametrize("text", TEXTS)
def test_a_full_wave_agrees_with_two_parts_of_one(text):
    """A shortcut serves only a full EXEC mask."""
    for seed, exponent in enumerate([0, 1, 3, 250, 254, 255, *range(100, 140)]):
        chance, state = np.random.default_rng(seed), State.random(seed)
        if exponent < 135:  # the rest stay random bits, with NaNs among them
            state.v[0], state.v[1] = (floats_near_ties(chance, exponent) for _ in range(2))
        state.v[2] = exponent << 23
        in_parts = SNIPPETS.run(text, SNIPPETS.run(text, state, SOME), ALL ^ SOME)
        np.testing.assert_array_equal(SNIPPETS.run(text, state).v, in_parts.v)


@pytest.mark.parametrize("edge", PRODUCTS)
@pytest.mark.parametrize(
    ("least_a", "least_b", "spread"),
    [
        (125, 120, 0),
        (125, 120, 4),
        (125, 120, 6),
        (0, 215, 3),
        (215, 0, 4),
        (60, 50, 2),
        (250, 3, 2),
    ],
)
def test_an_fp4_product_is_rounded_once_at_any_scale(edge, least_a, least_b, spread):
    tiles, state = blocks(edge, "fp4", "fp4")[0], State.random()
    a, b, c = tiles.fill(state)
    scales = np.random.default_rng(1).integers(0, spread + 1, (2, 64))
    scales += np.array([[least_a], [least_b]])
    scales[0, 3::edge] = 255  # a row of NaNs
    state.v[SCALES : SCALES + 2] = scales
    exact = c + apply_scales(a, scales[0]) @ apply_scales(b, scales[1])[0].T
    found = SNIPPETS.run(PRODUCTS[edge], state).get(20, np.float32, tiles.outputs)
    np.testing.assert_array_equal(found, exact.astype(np.float32)[tiles.sum_places()])
