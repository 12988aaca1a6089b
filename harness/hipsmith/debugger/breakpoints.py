"""The observer that stops at a line. `core/` is compiled when `debug` first runs."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hipsmith.debugger.operands import Registers, Stop
from hipsmith.debugger.snapshot import Access, Probe
from hipsmith.emulator import Fault, Instruction, Kernel, Launch, Report, abi, build_observer
from hipsmith.emulator.syntax import SCC

_BEFORE, _ACCESS = 0, 1
_SPACES = (None, "LDS", "scratch")
_DIRECTIONS = ("read", "write", "atomic")


class _Stop(ctypes.Structure):
    _fields_ = (
        ("moment", ctypes.c_uint32),
        ("record", ctypes.POINTER(abi.Instruction)),
        ("scalars", ctypes.POINTER(ctypes.c_uint32)),
        ("vectors", ctypes.POINTER(ctypes.c_uint32)),
        ("lds", ctypes.c_void_p),
        ("addresses", ctypes.POINTER(ctypes.c_uint64)),
        ("lanes", ctypes.c_uint64),
        *((name, ctypes.c_uint32) for name in ("space", "direction", "bytes")),
    )


_Show = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Stop))


class _Settings(ctypes.Structure):
    _fields_ = (
        ("marked", ctypes.c_void_p),
        ("passes", ctypes.c_void_p),
        ("workgroup", ctypes.c_int64),
        ("wave", ctypes.c_int64),
        ("pass_number", ctypes.c_uint32),
        ("show", _Show),
    )


@functools.cache
def library() -> ctypes.CDLL:
    built = ctypes.CDLL(str(build_observer(Path(__file__).with_name("core"))))
    built.hipsmith_debugger_new.restype = ctypes.c_void_p
    built.hipsmith_debugger_delete.argtypes = (ctypes.c_void_p,)
    return built


class Visit:
    """One launch, and what its chosen wave did at the marked instructions."""

    def __init__(
        self, launch: Launch, number: int, marked: list[Instruction], probe: Probe
    ) -> None:
        self.launch, self.number, self.marked, self._probe = launch, number, marked, probe
        self.stops: list[Stop] = []
        self.omitted, self.lds = 0, b""
        size = len(launch.kernel.program.instructions)
        self._marks, self._passes = np.zeros(size, bool), np.zeros(size, np.uint32)
        flat = -1
        if probe.workgroup:
            (x, y, z), (width, height, _) = probe.workgroup, launch.grid
            flat = x + width * (y + height * z)
        if flat < 0 or launch.workgroup_at(flat) == probe.workgroup:
            self._marks[[each.index for each in marked]] = True
        self.settings = _Settings(
            *(self._marks.ctypes.data, self._passes.ctypes.data),
            *(min(flat, launch.workgroups), -1 if probe.wave is None else probe.wave),
            *(probe.pass_number, _Show(self._show)),
        )

    @property
    def passes(self) -> int:
        return int(self._passes.max())

    def _show(self, pointer: Any) -> None:
        seen = pointer.contents
        if seen.moment == _BEFORE and len(self.stops) == self._probe.limit:
            self.omitted += 1
        if self.omitted:
            return
        if seen.moment == _BEFORE:
            record = abi.Instruction.from_buffer_copy(seen.record.contents)
            instruction = self.launch.kernel.program.instructions[record.index]
            self.stops.append(Stop(instruction, record, self._registers(seen), []))
        elif seen.moment == _ACCESS:
            self.stops[-1].accesses.append(self._access(seen))
        else:
            self.stops[-1].after = self._registers(seen)
            self.lds = ctypes.string_at(seen.lds, self.launch.lds_bytes)

    def _registers(self, seen: _Stop) -> Registers:
        kernel = self.launch.kernel
        shape = kernel.vector_registers, kernel.target.wave_size
        scalars = np.ctypeslib.as_array(seen.scalars, (SCC + 1,))
        return Registers(scalars.copy(), np.ctypeslib.as_array(seen.vectors, shape).copy())

    def _access(self, seen: _Stop) -> Access:
        kernel = self.launch.kernel
        lanes = [lane for lane in range(kernel.target.wave_size) if seen.lanes >> lane & 1]
        name, start = _SPACES[seen.space], 0
        if name is None:
            first = seen.addresses[lanes[0]]
            found = kernel.program.memory.find(first)
            name, start = (found.name, found.address) if found else ("the kernel's arguments", 0)
        offsets: list[int | None] = [None] * kernel.target.wave_size
        for lane in lanes:
            offsets[lane] = seen.addresses[lane] - start
        return Access(_DIRECTIONS[seen.direction], name, seen.bytes, offsets)  # type: ignore[arg-type]


class Breakpoints:
    """Observes one call. `at_line` gives a kernel's instructions from the probe's line."""

    def __init__(self, probe: Probe, at_line: Callable[[Kernel], list[Instruction]]) -> None:
        self.visits: list[Visit] = []
        self._probe, self._at_line = probe, functools.cache(at_line)
        self._observer = 0

    def begin(self, launch: Launch) -> int:
        probe, number = self._probe, len(self.visits)
        is_due = probe.launch in (None, number) and not any(each.stops for each in self.visits)
        at_line = self._at_line(launch.kernel) if is_due else []
        marked = [each for each in at_line if probe.match in each.text]
        self.visits.append(visit := Visit(launch, number, marked, probe))
        self._observer = int(library().hipsmith_debugger_new(ctypes.byref(visit.settings)))
        return self._observer

    def end(self, launch: Launch, reports: Sequence[Report]) -> list[Fault]:
        library().hipsmith_debugger_delete(self._observer)
        return []
