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


def compare_swaps(size):
    """The new value starts at v2, and the expected one follows it."""
    old, new, expected, both = (
        span(0, size),
        span(2, size),
        span(2 + size // 4, size),
        span(2, 2 * size),
    )
    name = "atomic_cmpswap" + "_x2" * (size == 8)
    return {
        f"global_{name} {old}, v10, {both}, s[16:17] sc0": "memory",
        f"{POINTER} flat_{name} {old}, v[12:13], {both} sc0": "memory",
        f"buffer_{name} {both}, v10, s[20:23], 0 offen sc0; v_mov_b64 v[0:1], v[2:3]": "memory",
        f"ds_cmpst_rtn_b{8 * size} {old}, v10, {expected}, {new}": "lds",
    }


COUNTING = "s_mov_b32 m0, 8; ds_append v0 offset:4; ds_consume v1 offset:8"
SNIPPETS = Snippets(
    [
        *(text for each in ATOMICS for text in atomics(*each)),
        *compare_swaps(4),
        *compare_swaps(8),
        COUNTING,
    ]
)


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


@pytest.mark.parametrize("size", [4, 8])
def test_compare_and_swap_knows_which_operand_is_which(size):
    matches, dtype = LANES % 3 == 0, f"u{size}"
    for text, space in compare_swaps(size).items():
        before = start()
        old = getattr(before, space).view(dtype)[OFFSETS // size]
        before.put(2 + size // 4, old ^ (~matches).astype(dtype) << 8 * size - 1)
        after = SNIPPETS.run(text, before)
        new = getattr(after, space).view(dtype)[OFFSETS // size]
        assert (after.get(0, dtype, 2)[:, 0] == old).all()
        assert (new == np.where(matches, before.get(2, dtype, 2)[:, 0], old)).all()


def test_append_and_consume_count_the_active_lanes():
    before = start()
    after, old = SNIPPETS.run(COUNTING, before, SOME), before.lds.view(np.int32)[3:5]
    assert (after.get(0, np.int32, 2)[ON] == old).all()
    assert (after.lds.view(np.int32)[3:5] - old).tolist() == [ON.sum(), -ON.sum()]
