"""Where one launch's bytes and cycles went: `core/stats.hpp`, as NumPy arrays."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hipsmith.timing.native import Costs, StatsView, library
from hipsmith.timing.trace import LaunchTrace

# What a wave may be doing, in the core's order: the name in JSON, and in a report.
STATES = {
    "issuing": "issuing instructions",
    "sharing_simd": "waiting for its SIMD",
    "fetching": "waiting for its code",
    "arguments": "waiting for the kernel's arguments",
    "loads": "waiting for loads",
    "memory_queue": "waiting for room in the memory queue",
    "scratch": "waiting for scratch memory",
    "stores": "waiting for stores and fences",
    "lds": "waiting for LDS",
    "barrier": "at a barrier",
    "spinning": "waiting for a flag",
}

_SUMS = (
    *("executions", "read_bytes", "written_bytes", "scratch_bytes", "lds_bytes"),
    *("lines", "fewest_lines", "address_cycles", "scattered", "lds_cycles", "lds_conflicts"),
    *("lines_from_l2", "lines_from_fabric", "lines_from_hbm"),
)
_TOTALS = ("distinct_read_bytes", "distinct_written_bytes", "written_back_bytes", "matrix_cycles")
_ROW = np.dtype([*((name, "f8") for name in _SUMS), ("spent", "f8", len(STATES))])
_PLACE = ("workgroup", "wave", "unit", "slot", "state", "instruction")
_SPAN = np.dtype([("start", "i8"), ("end", "i8"), *((name, "u4") for name in _PLACE)])


@dataclass(frozen=True)
class Stats:
    rows: NDArray[Any]  # one for each instruction of the program
    spans: NDArray[Any]  # a state past the last of STATES marks a wave's whole life
    totals: StatsView

    def sum(self, column: str) -> int:
        return round(float(self.rows[column].sum()))


def read_stats(trace: LaunchTrace, costs: Costs, *, spans: bool) -> Stats:
    view = StatsView()
    library().hipsmith_stats_new(trace.handle, ctypes.byref(costs), spans, ctypes.byref(view))
    rows = _copy(view.rows, len(trace.launch.kernel.program.instructions), _ROW)
    rows = (rows.view("f8") * trace.summary.scale).view(_ROW)
    for name in _TOTALS:
        setattr(view, name, round(getattr(view, name) * trace.summary.scale))
    view.end = trace.extrapolate(view.end)
    stats = Stats(rows, _copy(view.spans, view.span_count, _SPAN), view)
    library().hipsmith_stats_free(ctypes.c_void_p(view.stats))
    return stats


def _copy(address: int, count: int, kind: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(ctypes.string_at(address, count * kind.itemsize) if count else b"", kind)
