"""Atomics in every address space, against NumPy on plain arrays."""

import numpy as np
import pytest
from emulator.addressing import OFFSETS, ON, POINTER, span, start
from emulator.formats import assert_same, awkward, decode, encode, pack, unpack, width
from emulator.snippets import LANES, SOME, Snippets

# By name in global memory: that in LDS, the type, and the new value from the old and the operand.
INTEGER_ATOMICS = {
    "swap": ("wrxchg", "b", lambda old, x: x),
    "add": ("add", "u", np.add),
    "sub": ("sub", "u", np.subtract),
    "smin": ("min", "i", min),
    "umin": ("min", "u", min),
    "smax": ("max", "i", max),
    "umax": ("max", "u", max),
    "and": ("and", "b", np.bitwise_and),
    "or": ("or", "b", np.bitwise_or),
    "xor": ("xor", "b", np.bitwise_xor),
    "inc": ("inc", "u", lambda old, x: 0 if old >= x else old + 1),
    "dec": ("dec", "u", lambda old, x: x if old == 0 or old > x else old - 1),
}
ATOMICS = [
    (f"{name}{suffix}", lds_name, f"{kind}{bits}", function)
    for name, (lds_name, kind, function) in INTEGER_ATOMICS.items()
    for suffix, bits in (("", 32), ("_x2", 64))
]
ATOMICS += [
    (f"{name}_f64", name, "f64", f)
    for name, f in (("add", np.add), ("min", np.fmin), ("max", np.fmax))
]
ATOMICS += [
    ("add_f32", "add", "f32", np.add),
    (None, "min", "f32", np.fmin),
    (None, "max", "f32", np.fmax),
]
ATOMICS += [(f"pk_add_{kind}", "pk_add", kind, np.add) for kind in ("f16", "bf16")]


def atomics(name, lds_name, kind, _function=None):
    """The forms that return the old value in v0, and those that do not. The operand is in v2."""
    size = max(width(kind) // 8, 4)
    old, operand = span(0, size), span(2, size)
    forms = {f"ds_{lds_name}_rtn_{kind} {old}, v10, {operand}": ("lds", True)}
    if lds_name != "wrxchg":
        forms[f"ds_{lds_name}_{kind} v10, {operand}"] = "lds", False
    buffer = f"buffer_atomic_{name} {old}, v10, s[20:23], 0 offen sc0"
    return forms | {
        text: ("memory", "sc0" in text)
        for text in (
            f"global_atomic_{name} {old}, v10, {operand}, s[16:17] sc0",
            f"global_atomic_{name} v10, {operand}, s[16:17]",
            f"{POINTER} flat_atomic_{name} {old}, v[12:13], {operand} sc0",
            f"v_mov_b64 v[0:1], v[2:3]; {buffer}",
        )
        if name
    }


# The new value is in v2, and the expected one in v3.
COMPARE_SWAPS = {
    "global_atomic_cmpswap v0, v10, v[2:3], s[16:17] sc0": "memory",
    "buffer_atomic_cmpswap v[2:3], v10, s[20:23], 0 offen sc0; v_mov_b32 v0, v2": "memory",
    "ds_cmpst_rtn_b32 v0, v10, v3, v2": "lds",
}
SNIPPETS = Snippets([*(text for each in ATOMICS for text in atomics(*each)), *COMPARE_SWAPS])


def _updated(kind, function, old, operand, *, flushes):
    """Codes in, codes out."""
    if "f" not in kind:
        dtype = f"{kind[0].replace('b', 'u')}{width(kind) // 8}"
        return encode(
            kind.replace("b", "u"),
            np.array([function(*np.append(old, operand).astype(dtype))], dtype),
        )
    values = decode(kind, np.array([old, operand]))
    return encode(
        kind, function(*np.where(flushes & (abs(values) < 2.0**-126), values * 0, values))
    )


@pytest.mark.parametrize("atomic", ATOMICS, ids=lambda atomic: "_".join(atomic[1:3]))
def test_atomics_apply_lane_after_lane(atomic):
    name, _, kind, function = atomic
    before, chance, bits = start(), np.random.default_rng(3), width(kind)
    cells, count = chance.integers(0, 16, 64), max(32 // bits, 1)  # lanes collide
    first, operands = awkward(kind, chance, (2, 64, count))
    if function in (np.fmin, np.fmax):  # NumPy takes either zero
        first, operands = (np.where(decode(kind, each) == 0, 1, each) for each in (first, operands))
    before.v[10] = cells * bits * count // 8
    before.put(2, pack(operands, bits))
    size = 8 * bits * count
    before.memory[:size] = before.lds[:size] = pack(first, bits).view(np.uint8).ravel()

    for text, (space, returns) in atomics(*atomic).items():
        memory, old = first.copy(), np.zeros_like(first)
        flushes = name == "add_f32" and space == "memory"
        for lane in LANES[ON]:
            old[lane] = memory[cells[lane]]
            with np.errstate(all="ignore"):
                memory[cells[lane]] = _updated(
                    kind, function, old[lane], operands[lane], flushes=flushes
                )
        after = SNIPPETS.run(text, before, SOME)
        assert_same(kind, unpack(getattr(after, space)[:size].reshape(64, -1), bits, count), memory)
        if returns:
            assert_same(kind, unpack(after.get(0, np.uint32, 2), bits, count)[ON], old[ON])


@pytest.mark.parametrize("text", COMPARE_SWAPS)
def test_compare_and_swap_knows_which_operand_is_which(text):
    before, matches = start(), LANES % 3 == 0
    old = getattr(before, COMPARE_SWAPS[text]).view(np.uint32)[OFFSETS // 4]
    before.v[3, matches] = old[matches]
    after = SNIPPETS.run(text, before)
    new = getattr(after, COMPARE_SWAPS[text]).view(np.uint32)[OFFSETS // 4]
    assert (after.v[0] == old).all() and (new == np.where(matches, before.v[2], old)).all()
