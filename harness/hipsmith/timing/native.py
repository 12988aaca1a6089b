"""Builds and loads the replay, and mirrors the structures that cross into it."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable
from ctypes import c_double, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Self

from hipsmith.emulator import build_observer
from hipsmith.target import TARGETS
from hipsmith.timing.model import Values

(GPU,) = (each for each in TARGETS if each.timed)
assert GPU.caches is not None
CACHES = GPU.caches
DIES, LINE_BYTES = GPU.dies, CACHES.line_bytes

TAKE_BYTES = ctypes.CFUNCTYPE(None, c_void_p, ctypes.c_size_t)


def _each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Costs(ctypes.Structure):
    _fields_ = (
        *_each(c_int64, "l1 l2 infinity_cache hbm instruction_miss lds branch fence page_walk"),
        *_each(c_double, "dependent to_scalar wave_launch real_time_tick scattered tag_conflict"),
        *_each(c_double, "channel bank_conflict atomic atomic_turn lds_float_atomic"),
        *_each(c_double, "l2_line miss_line infinity_cache_line hbm_line write_line"),
        *_each(c_double, "eviction nt_eviction"),
        *_each(c_uint32, "places free_scratch loop_first loop_last left_in_flight"),
    )

    @classmethod
    def of(cls, values: Values, places: int) -> Self:
        """Each field comes from the constant of its name, in cycles."""
        clock = values["clock_ghz"]
        cycles = {
            "places": places,
            **dict.fromkeys(("free_scratch", "loop_first", "loop_last", "left_in_flight"), 0),
            "l2_line": LINE_BYTES / values["l2_bytes_per_cycle"],
            "miss_line": LINE_BYTES / values["miss_bytes_per_cycle"],
            "infinity_cache_line": DIES * LINE_BYTES * clock / values["infinity_cache_tb_s"] / 1e3,
            "write_line": DIES * LINE_BYTES * clock / values["write_tb_s"] / 1e3,
            "hbm_line": DIES * LINE_BYTES * clock / values["hbm_tb_s"] / 1e3,
        }
        cycles["eviction"] = cycles["hbm_line"] * values["dirty_share"]
        cycles["nt_eviction"] = cycles["hbm_line"] * values["nt_dirty_share"]
        for name, value in values.items():
            stem, _, unit = name.rpartition("_")
            if unit in ("ns", "cycles"):
                cycles[stem] = value * clock if unit == "ns" else value
        fields: Any = cls._fields_
        return cls(*(cycles[n] if kind is c_double else round(cycles[n]) for n, kind in fields))


class Region(ctypes.Structure):
    _fields_ = (("address", c_uint64), ("cached", c_void_p))


class Job(ctypes.Structure):
    _fields_ = (
        ("costs", Costs),
        ("engines", c_uint32),
        ("weight", c_double * 4),
        ("last_engine", c_uint32),
        ("demand", c_double * 4),
        ("end", c_int64),
    )


class Summary(ctypes.Structure):
    _fields_ = (
        *_each(c_uint64, "bytes new_lines longest"),
        ("scale", c_double),
        ("workgroups", c_uint32),
        *_each(ctypes.c_bool, "couples_dies has_atomics has_lds_float_atomics has_fences"),
        *_each(ctypes.c_bool, "has_nt_loads has_scratch"),
        ("matrix_cycles", ctypes.c_float),
    )


class StatsView(ctypes.Structure):
    _fields_ = (
        *_each(c_void_p, "stats rows spans"),
        *_each(c_uint64, "span_count distinct_read_bytes distinct_written_bytes"),
        *_each(c_uint64, "written_back_bytes matrix_cycles round_trips end"),
    )


def macros() -> dict[str, int]:
    """The GPU's figures, which the replay is compiled with."""
    chip = ("dies", "engines_per_die", "compute_units", "simds", "waves_per_simd", "l2_bytes")
    figures = {name: getattr(GPU, name) for name in chip} | dataclasses.asdict(CACHES)
    return {f"GPU_{name.upper()}": value for name, value in figures.items()}


def build(progress: Callable[[int, int], None] | None = None) -> Path:
    """Build the replay unless it is cached. The first use does this anyway, but silently."""
    return build_observer(Path(__file__).with_name("core"), progress, macros())


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(build()))
    loaded.hipsmith_trace_new.restype = c_void_p
    loaded.hipsmith_trace_new.argtypes = (c_void_p, c_uint32, c_uint64, c_uint32, c_double)
    loaded.hipsmith_trace_unpack.restype = c_void_p
    return loaded
