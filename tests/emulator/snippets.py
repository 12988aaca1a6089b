"""Runs pieces of assembly on one wave, from a given state of its registers and memory."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from device import Device

LANES = np.arange(64)
ALL, SOME = 2**64 - 1, 0xF7E5_FF0F_3C01_BFFD  # masks for EXEC

_VECTORS, _LDS_ROWS = 80, 16


def active(mask):
    return np.array([mask >> lane & 1 for lane in range(64)], bool)


@dataclass
class State:
    """What a snippet may use. `memory` is at s[16:17], and has a raw descriptor in s[20:23]."""

    words: np.ndarray  # by register and lane: v0 to v79, then the scalars, then LDS
    memory: np.ndarray

    @classmethod
    def random(cls, seed=0):
        chance = np.random.default_rng(seed)
        words = chance.integers(0, 2**32, (_VECTORS + 1 + _LDS_ROWS, 64), np.uint32)
        return cls(words, chance.integers(0, 256, 4096, np.uint8))

    @property
    def v(self):
        return self.words[:_VECTORS]

    @property
    def s(self):
        return self.words[_VECTORS, :16]

    @property
    def lds(self):
        return self.words[_VECTORS + 1 :].reshape(-1).view(np.uint8)

    def get(self, first, dtype, count=1):
        """`count` registers as values of `dtype`, by lane and element."""
        return self.v[first : first + count].T.copy().view(dtype)

    def put(self, first, values):
        """`values` go by lane, and fill whole registers."""
        words = np.ascontiguousarray(values).reshape(64, -1).view(np.uint32).T
        self.v[first : first + len(words)] = words

    def copy(self):
        return State(self.words.copy(), self.memory.copy())


class Snippets:
    """All of `texts` go into one kernel, so that the compiler runs once. `;` separates lines."""

    def __init__(self, texts, **options):
        self._options = options
        self._texts = list(dict.fromkeys(texts))

    def launch(self, text, state, mask=ALL):
        after, which = state.copy(), self._texts.index(text)
        arrays = after.words, after.memory
        try:
            return after, self._device.launch(
                "run", *arrays, np.uint64(mask), which, dynamic_lds=after.lds.size, threads=1
            )
        finally:
            for array in arrays:
                self._device.memory.remove(self._device.memory.find(array.ctypes.data))

    def run(self, text, state, mask=ALL):
        """The state after a snippet that must have no fault."""
        after, execution = self.launch(text, state, mask)
        assert execution.completed and not execution.faults, execution.faults
        return after

    @functools.cached_property
    def _device(self):
        lines = _enter()
        for index, text in enumerate(self._texts):
            lines += [
                f"s_cmp_eq_u32 s30, {index}",
                "s_cbranch_scc0 9f",
                *re.split("[;\n]", text),
                "9:",
            ]
        code = "\\n".join([*lines, *_leave()]).replace('"', '\\"')
        return Device(
            f"""
            extern "C" __global__ void run(void* words, void* memory, long mask, int which) {{
              asm volatile("{code}" : : "{{s[24:25]}}"(words), "{{s[16:17]}}"(memory),
                  "{{s[26:27]}}"(mask), "{{s30}}"(which), "{{v100}}"(4 * threadIdx.x)
                  : "v127", "a63");
            }}""",
            **self._options,
        )


def _rows(access):
    """The lines of `access(register, offset in LDS)` for each row of `State.words`."""
    for row in range(_VECTORS + 1 + _LDS_ROWS):
        yield f"v_add_u32 v101, {256 * row}, v100"
        yield from access(f"v{min(row, _VECTORS + 1)}", 256 * (row - _VECTORS - 1))


def _enter():
    def load(register, offset):
        yield f"global_load_dword {register}, v101, s[24:25]"
        yield "s_waitcnt vmcnt(0)"
        if offset >= 0:
            yield f"ds_write_b32 v100, {register} offset:{offset}"

    scalars = (f"v_readlane_b32 s{index}, v{_VECTORS}, {index}" for index in range(16))
    descriptor = ["s_mov_b64 s[20:21], s[16:17]", "s_mov_b32 s22, 4096", "s_mov_b32 s23, 0x20000"]
    return [*_rows(load), *scalars, *descriptor, "s_mov_b64 exec, s[26:27]"]


def _leave():
    def store(register, offset):
        if offset >= 0:
            yield f"ds_read_b32 {register}, v100 offset:{offset}"
            yield "s_waitcnt lgkmcnt(0)"
        yield f"global_store_dword v101, {register}, s[24:25]"

    scalars = (f"v_writelane_b32 v{_VECTORS}, s{index}, {index}" for index in range(16))
    return ["s_mov_b64 exec, -1", *scalars, *_rows(store)]
