"""Loads and stores in every address space, against NumPy on plain arrays of bytes."""

import numpy as np
import pytest
from emulator.addressing import LDS_POINTER, OFFSETS, ON, POINTER, places, span, start
from emulator.formats import unpack
from emulator.snippets import ALL, LANES, SOME, Snippets


def accesses(verb, name, lds_name, data):
    """The same access at byte 16 + v10 through each way of addressing, and the array it reaches."""

    def order(address):
        return f"{data}, {address}" if verb == "load" else f"{address}, {data}"

    return {
        f"global_{verb}_{name} {order('v10')}, s[16:17] offset:16": "memory",
        f"{POINTER} global_{verb}_{name} {order('v[12:13]')}, off offset:16": "memory",
        f"{POINTER} flat_{verb}_{name} {order('v[12:13]')} offset:16": "memory",
        f"buffer_{verb}_{name} {data}, v10, s[20:23], 4 offen offset:12": "memory",
        f"{LDS_POINTER} flat_{verb}_{name} {order('v[12:13]')} offset:16": "lds",
        f"ds_{'read' if verb == 'load' else 'write'}_{lds_name} {order('v10')} offset:16": "lds",
    }


WHOLE = [
    (f"dword{x}", f"b{8 * size}", size) for x, size in (("", 4), ("x2", 8), ("x3", 12), ("x4", 16))
]
# The name, that in LDS, and the size. A 16-bit load zeroes its register's other half.
LOADS = [*WHOLE, ("ushort", "u16", 2), ("sshort", "i16", 2)]
LOADS += [(f"short{half}", f"u16{half}", 2) for half in ("_d16", "_d16_hi")]
LOADS += [
    (f"{sign}byte{half}", f"{kind}8{half}", 1)
    for sign, kind in ("uu", "si")
    for half in ("", "_d16", "_d16_hi")
]
STORES = WHOLE + [
    (f"{name}{half}", f"b{8 * size}{half}", size)
    for name, size in (("byte", 1), ("short", 2))
    for half in ("", "_d16_hi")
]


def loads(name, lds_name, size):
    return accesses("load", name, lds_name, span(0, size))


def stores(name, lds_name, size):
    return accesses("store", name, lds_name, span(0, size))


TO_LDS = {
    "ubyte": "u1",
    "sbyte": "i1",
    "ushort": "u2",
    "sshort": "i2",
    "dword": "u4",
    "dwordx3": "3u4",
    "dwordx4": "4u4",
}
TRANSPOSED = {4: 64, 6: 96, 8: 64, 16: 64}
TWO_ADDRESSES = [(size, step) for size in (4, 8) for step in (1, 64)]

LIMIT = "s_mov_b32 s22, 1000;"
RANGED_LOAD = f"{LIMIT} buffer_load_dwordx4 v[0:3], v10, s[20:23], 0 offen"
RANGED_STORE = f"{LIMIT} buffer_store_dwordx4 v[0:3], v10, s[20:23], 0 offen"
RANGED_ATOMIC = f"{LIMIT} buffer_atomic_swap_x2 v[0:1], v10, s[20:23], 0 offen offset:4 sc0"
RANGED_TO_LDS = f"{LIMIT} s_mov_b32 m0, 0; buffer_load_dwordx4 v10, s[20:23], 0 offen lds"
SCALAR_OFFSET = f"{LIMIT} buffer_load_dword v0, v10, s[20:23], 64 offen"
STRUCTURED = """s_or_b32 s21, s21, 24 << 16; s_mov_b32 s22, 40;
    buffer_load_dword v0, v[10:11], s[20:23], 0 idxen offen"""
SCALAR_LOADS = f"""{LIMIT} s_mov_b32 m0, 8; s_load_dwordx8 s[0:7], s[16:17], m0 offset:32;
    s_buffer_load_dwordx8 s[8:15], s[20:23], 988"""
BY_LANE = "s_mov_b32 m0, 100; ds_read_addtid_b32 v0 offset:4; ds_write_addtid_b32 v1 offset:1000"


def to_lds(name):
    return [
        f"s_mov_b32 m0, 256; global_load_lds_{name} v10, s[16:17] offset:16",
        f"s_mov_b32 m0, 256; v_add_u32 v10, -32, v10;"
        f"buffer_load_{name} v10, s[20:23], 32 offen offset:16 lds",
    ]


def transposed(bits):
    return f"ds_read_b{TRANSPOSED[bits]}_tr_b{bits} {span(0, TRANSPOSED[bits] // 8)}, v10 offset:16"


def two_addresses(size, step):
    suffix = f"2{'st64' * (step > 1)}_b{8 * size}"
    return (
        f"ds_read{suffix} {span(0, 2 * size)}, v10 offset0:3 offset1:1;"
        f"ds_write{suffix} v10, {span(4, size)}, {span(6, size)} offset0:0 offset1:2"
    )


SNIPPETS = Snippets(
    [text for each in LOADS for text in loads(*each)]
    + [text for each in STORES for text in stores(*each)]
    + [text for name in TO_LDS for text in to_lds(name)]
    + [
        *map(transposed, TRANSPOSED),
        *(two_addresses(*each) for each in TWO_ADDRESSES),
    ]
    + [
        RANGED_LOAD,
        RANGED_STORE,
        RANGED_ATOMIC,
        RANGED_TO_LDS,
        SCALAR_OFFSET,
        STRUCTURED,
        SCALAR_LOADS,
        BY_LANE,
    ]
)


@pytest.mark.parametrize(("name", "lds_name", "size"), LOADS)
def test_loads_extend_and_place_their_values(name, lds_name, size):
    before, words = start(), max(size // 4, 1)
    for text, space in loads(name, lds_name, size).items():
        values = getattr(before, space)[places(OFFSETS + 16, size)]
        if size < 4:
            values = values.view(f"{lds_name[0]}{size}").astype(
                np.uint16 if "d16" in name else np.uint32
            )
            values = values.astype(np.uint32) << 16 * name.endswith("hi")
        expected = np.where(ON[:, None], values.view(np.uint32), before.get(0, np.uint32, words))
        assert (SNIPPETS.run(text, before, SOME).get(0, np.uint32, words) == expected).all(), text


@pytest.mark.parametrize(("name", "lds_name", "size"), STORES)
def test_stores_change_their_bytes_and_no_others(name, lds_name, size):
    before = start()
    values = before.get(0, np.uint8, 4)[:, 2 * name.endswith("hi") :][:, :size]
    for text, space in stores(name, lds_name, size).items():
        expected, after = before.copy(), SNIPPETS.run(text, before, SOME)
        getattr(expected, space)[places(OFFSETS + 16, size)[ON]] = values[ON]
        assert (after.memory == expected.memory).all() and (after.lds == expected.lds).all(), text


@pytest.mark.parametrize("name", TO_LDS)
def test_a_load_to_lds_puts_each_lane_in_its_own_slot(name):
    before, dtype = start(), np.dtype(TO_LDS[name])
    before.v[10] += 32
    values = before.memory[places(before.v[10] + 16, dtype.itemsize)].view(dtype.base)
    values = values.astype(np.uint32).view(np.uint8)
    # The instruction's offset moves both ends, and the scalar offset only that in memory.
    slots = 256 + 16 + LANES * (16 if dtype.itemsize > 4 else 4)
    expected = before.lds.copy()
    expected[places(slots, values.shape[1])[ON]] = values[ON]
    for text in to_lds(name):
        assert (SNIPPETS.run(text, before, SOME).lds == expected).all(), text


@pytest.mark.parametrize("bits", TRANSPOSED)
def test_a_transposed_read_deals_out_the_elements_of_16_lanes(bits):
    before, count = start(), TRANSPOSED[bits] // bits
    read = unpack(before.lds[places(OFFSETS + 16, TRANSPOSED[bits] // 8)], bits, count)
    expected = read.reshape(4, count, 16).transpose(0, 2, 1).reshape(64, count)
    after = SNIPPETS.run(transposed(bits), before)
    assert (unpack(after.get(0, np.uint32, 3), bits, count) == expected).all()


@pytest.mark.parametrize(("size", "step"), TWO_ADDRESSES)
def test_two_offsets_count_in_elements(size, step):
    before, unit = start(), size * step
    bases = before.v[10] = OFFSETS if step == 1 else OFFSETS // 32 * size
    after, expected = SNIPPETS.run(two_addresses(size, step), before), before.lds.copy()
    read = np.hstack([before.lds[places(bases + offset * unit, size)] for offset in (3, 1)])
    expected[places(bases, size)] = before.get(4, np.uint8, size // 4)
    expected[places(bases + 2 * unit, size)] = before.get(6, np.uint8, size // 4)
    assert (after.get(0, np.uint8, size // 2) == read).all() and (after.lds == expected).all()


def test_lds_is_reached_by_lane_number():
    before = start()
    after = SNIPPETS.run(BY_LANE, before)
    assert (after.v[0] == before.lds[104:360].view(np.uint32)).all()
    assert (after.lds[1100:1356].view(np.uint32) == before.v[1]).all()


def test_a_buffers_range_is_checked_dword_by_dword():
    before, wanted = start(), places(OFFSETS, 16)
    inside = wanted < 1000  # one lane has two dwords on each side
    loaded, stored = before.memory[wanted] * inside, before.memory.copy()
    stored[wanted[inside]] = before.get(0, np.uint8, 4)[inside]
    assert (SNIPPETS.run(RANGED_LOAD, before).get(0, np.uint8, 4) == loaded).all()
    assert (SNIPPETS.run(RANGED_TO_LDS, before).lds[:1024] == loaded.ravel()).all()
    assert (SNIPPETS.run(RANGED_STORE, before).memory == stored).all()


def test_a_buffer_atomic_passes_or_fails_whole():
    before, wanted = start(), places(OFFSETS + 4, 8)
    inside, expected = OFFSETS + 12 <= 1000, before.memory.copy()
    expected[wanted[inside]] = before.get(0, np.uint8, 2)[inside]
    after = SNIPPETS.run(RANGED_ATOMIC, before)
    assert (after.memory == expected).all()
    assert (after.get(0, np.uint8, 2) == before.memory[wanted] * inside[:, None]).all()


def test_the_scalar_offset_counts_towards_the_range_with_a_warning():
    before = start()
    after, execution = SNIPPETS.launch(SCALAR_OFFSET, before, ALL)
    assert (
        after.v[0] == before.memory.view(np.uint32)[OFFSETS // 4 + 16] * (OFFSETS + 64 < 1000)
    ).all()
    assert [(fault.kind, fault.severity) for fault in execution.faults] == [("hazard", "warning")]


def test_a_structured_buffer_checks_the_index():
    before = start()
    index, offset = before.v[10:12] = LANES, LANES % 6 * 4
    expected = before.memory.view(np.uint32)[(24 * index + offset) // 4] * (index < 40)
    assert (SNIPPETS.run(STRUCTURED, before).v[0] == expected).all()


def test_scalar_loads_add_their_offsets_and_keep_to_a_buffers_range():
    before = start()
    words = before.memory.view(np.uint32)
    assert SNIPPETS.run(SCALAR_LOADS, before).s.tolist() == [
        *words[10:18],
        *words[247:250],
        *[0] * 5,
    ]
