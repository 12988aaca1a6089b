"""Which lane each lane reads under a DPP control."""

import ctypes
import functools
from collections.abc import Callable, Sequence

from hipsmith.emulator.abi import NO_LANE

LANES, ROW = 64, 16


def _in_row(lane: int, position: int) -> int | None:
    return lane - lane % ROW + position if 0 <= position < ROW else None


def _broadcast(lane: int, source: Sequence[int]) -> int | None:
    if source[0] == 15:
        return lane - lane % ROW - 1 if lane >= ROW else None
    return 31 if lane >= 32 else None


# From a lane and the control's numbers to the lane that it reads, if any.
CONTROLS: dict[str, Callable[[int, Sequence[int]], int | None]] = {
    "quad_perm": lambda lane, picks: lane - lane % 4 + picks[lane % 4],
    "row_shl": lambda lane, by: _in_row(lane, lane % ROW + by[0]),
    "row_shr": lambda lane, by: _in_row(lane, lane % ROW - by[0]),
    "row_ror": lambda lane, by: _in_row(lane, (lane - by[0]) % ROW),
    "wave_shl": lambda lane, _: lane + 1 if lane < LANES - 1 else None,
    "wave_shr": lambda lane, _: lane - 1 if lane else None,
    "wave_rol": lambda lane, _: (lane + 1) % LANES,
    "wave_ror": lambda lane, _: (lane - 1) % LANES,
    "row_mirror": lambda lane, _: lane ^ 15,
    "row_half_mirror": lambda lane, _: lane ^ 7,
    "row_bcast": _broadcast,
    "row_newbcast": lambda lane, position: _in_row(lane, position[0]),
}


def dpp_map(control: str, numbers: Sequence[int]) -> int:
    """The address of the control's table of 64 source lanes."""
    sources = (CONTROLS[control](lane, numbers) for lane in range(LANES))
    table = bytes(NO_LANE if source is None else source % LANES for source in sources)
    return ctypes.addressof(_kept(table))


def dpp_lanes(row_mask: int, bank_mask: int) -> int:
    """The lanes that the two masks allow to be written."""
    allowed = (row_mask >> lane // ROW & bank_mask >> lane % ROW // 4 & 1 for lane in range(LANES))
    return sum(bit << lane for lane, bit in enumerate(allowed))


@functools.cache
def _kept(table: bytes) -> ctypes.Array[ctypes.c_char]:
    """The core holds pointers to the tables, so they are never freed. There are few."""
    return ctypes.create_string_buffer(table)
