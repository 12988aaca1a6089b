"""DPP, swizzles, permutes and lane access, against maps written out in NumPy."""

import numpy as np
import pytest
from emulator.snippets import ALL, LANES, SOME, Snippets, State, active

ROW, PLACE = LANES // 16 * 16, LANES % 16
NONE = -1

DPP = {
    "quad_perm:[2,0,3,3]": LANES // 4 * 4 + np.tile([2, 0, 3, 3], 16),
    "row_shl:3": np.where(PLACE + 3 > 15, NONE, LANES + 3),
    "row_shr:5": np.where(PLACE < 5, NONE, LANES - 5),
    "row_ror:7": ROW + (PLACE - 7) % 16,
    "wave_shl:1": np.append(LANES[1:], NONE),
    "wave_rol:1": np.roll(LANES, -1),
    "wave_shr:1": LANES - 1,
    "wave_ror:1": np.roll(LANES, 1),
    "row_mirror": ROW + 15 - PLACE,
    "row_half_mirror": LANES ^ 7,
    "row_bcast:15": ROW - 1,
    "row_bcast:31": np.where(LANES < 32, NONE, 31),
    "row_newbcast:9": ROW + 9,
}
# Whether a missing source reads as zero, and the lanes that the masks let through.
WRITES = {
    "": (False, LANES >= 0),
    "bound_ctrl:1": (True, LANES >= 0),
    "row_mask:0xb bank_mask:0x6 bound_ctrl:1": (True, (ROW != 32) & (PLACE >= 4) & (PLACE < 12)),
}

HALF = LANES // 32 * 32
SWIZZLES = {
    "swizzle(SWAP,4)": LANES ^ 4,
    "swizzle(REVERSE,8)": LANES ^ 7,
    "swizzle(BROADCAST,8,5)": LANES // 8 * 8 + 5,
    "swizzle(QUAD_PERM,1,3,0,0)": LANES // 4 * 4 + np.tile([1, 3, 0, 0], 16),
    'swizzle(BITMASK_PERM,"01pip")': HALF + 8 + (LANES & 7 ^ 2),
    "0xc060": HALF + (LANES + 3) % 32,
    "0xc460": HALF + (LANES - 3) % 32,
    "0xe000": HALF + np.array([int(f"{lane % 32:05b}"[::-1], 2) for lane in LANES]),
    "0xe010": ROW + np.array([int(f"{lane % 16:04b}"[::-1], 2) for lane in LANES]),
}
SWAPS = {"": None, "bound_ctrl:1": "zero", "fi:1": "fetch"}

SUBTRACT = "v_sub_u32_dpp v0, v1, v2 {} {}"
SWIZZLE = "ds_swizzle_b32 v0, v1 offset:{}"
SWAP = "v_permlane{}_swap_b32 v0, v1 {}"
WIDE = "v_mov_b64_dpp v[0:1], v[2:3] row_newbcast:2"
PULL, PUSH = "ds_bpermute_b32 v0, v1, v2 offset:8", "ds_permute_b32 v0, v1, v2 offset:8"
ACCESS = """v_readfirstlane_b32 s0, v0; v_readlane_b32 s1, v0, 1;
    s_mov_b32 m0, s3; v_writelane_b32 v1, s2, m0"""
COUNT = "v_mbcnt_lo_u32_b32 v0, s0, 5; v_mbcnt_hi_u32_b32 v0, s1, v0"
SNIPPETS = Snippets(
    [SUBTRACT.format(control, writes) for control in DPP for writes in WRITES]
    + [SWIZZLE.format(pattern) for pattern in SWIZZLES]
    + [SWAP.format(run, modifier) for run in (16, 32) for modifier in SWAPS]
    + [WIDE, PULL, PUSH, ACCESS, COUNT]
)
BEFORE = State.random()
V = BEFORE.v
masks = pytest.mark.parametrize("mask", [ALL, SOME], ids=["all", "some"])


@masks
@pytest.mark.parametrize("control", DPP)
def test_dpp_moves_only_the_first_source(control, mask):
    sources, on = DPP[control], active(mask)
    present = (sources != NONE) & on[sources]
    for writes, (zero_fills, allowed) in WRITES.items():
        written = on & allowed & (present | zero_fills)
        expected = np.where(written, V[1, sources] * present - V[2], V[0])
        assert (SNIPPETS.run(SUBTRACT.format(control, writes), BEFORE, mask).v[0] == expected).all()


def test_dpp_moves_both_words_of_a_wide_source():
    assert (SNIPPETS.run(WIDE, BEFORE).v[:2] == V[2:4, ROW + 2]).all()


@masks
@pytest.mark.parametrize("pattern", SWIZZLES)
def test_swizzle(pattern, mask):
    sources, on = SWIZZLES[pattern], active(mask)
    expected = np.where(on, V[1, sources] * on[sources], V[0])
    assert (SNIPPETS.run(SWIZZLE.format(pattern), BEFORE, mask).v[0] == expected).all()


@masks
@pytest.mark.parametrize("run", [16, 32])
def test_permlane_swap_trades_runs_between_its_operands(run, mask):
    on, upper = active(mask), LANES // run % 2 == 1
    partner = np.where(upper, LANES - run, LANES + run)
    for modifier, inactive in SWAPS.items():
        readable = on[partner] | (inactive == "fetch")
        written = on & (readable | (inactive == "zero"))
        after = SNIPPETS.run(SWAP.format(run, modifier), BEFORE, mask)
        assert (after.v[0] == np.where(written & upper, V[1, partner] * readable, V[0])).all()
        assert (after.v[1] == np.where(written & ~upper, V[0, partner] * readable, V[1])).all()


@masks
def test_permutes_pull_and_push_by_byte_address(mask):
    on, named = active(mask), (V[1] + 8) // 4 % 64
    pulled = np.where(on, V[2, named] * on[named], V[0])
    assert (SNIPPETS.run(PULL, BEFORE, mask).v[0] == pulled).all()
    pushed = np.zeros(64, np.uint32)
    for lane in LANES[on]:
        pushed[named[lane]] = V[2, lane]
    assert (SNIPPETS.run(PUSH, BEFORE, mask).v[0] == np.where(on, pushed, V[0])).all()


@pytest.mark.parametrize(("mask", "first"), [(ALL, 0), (0x30, 4), (0, 0)])
def test_lane_access_ignores_exec(mask, first):
    after = SNIPPETS.run(ACCESS, BEFORE, mask)
    assert after.s[:2].tolist() == [V[0, first], V[0, 1]]
    assert (after.v[1] == np.where(BEFORE.s[3] % 64 == LANES, BEFORE.s[2], V[1])).all()


def test_mbcnt_counts_the_bits_below_each_lane():
    bits = active(int(BEFORE.s.view(np.uint64)[0]))
    assert (SNIPPETS.run(COUNT, BEFORE).v[0] == 5 + np.cumsum(bits) - bits).all()
