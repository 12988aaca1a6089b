"""The GPU as the HIP runtime sees it. runtime/hip.cpp calls these methods through the bridge."""

import ctypes
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipsmith.emulator import Allocation, Fault, Kernel, Launch, Memory, Program
from hipsmith.errors import CannotJudgeError
from hipsmith.host.activity import Activity
from hipsmith.host.build import Build
from hipsmith.host.module import DeviceModule, kernel_name
from hipsmith.host.pages import spaced_bytes
from hipsmith.host.places import Place
from hipsmith.host.printf import take_printed
from hipsmith.results.record import Finding
from hipsmith.target import Target

_LARGEST_ALLOCATION = 16 * 2**30
_TO_DEVICE, _FROM_DEVICE = (1, 3), (2, 3)  # hipMemcpyKind


class InvalidValueError(Exception):
    """A call that HIP would answer with hipErrorInvalidValue."""


@dataclass(frozen=True)
class Schedule:
    threads: int | None = None
    seed: int | None = None


class Device:
    """Everything that one submission has loaded and allocated."""

    def __init__(self, activity: Activity, schedule: Schedule, target: Target) -> None:
        self.activity, self.target = activity, target
        self.memory = Memory()
        self.modules: list[DeviceModule] = []
        self.cpu_tensors: list[range] = []  # whose addresses the call has asked for
        self._schedule = schedule
        self._loading: list[DeviceModule] = []
        self._symbols: dict[int, tuple[str, list[DeviceModule]]] = {}  # by the host's address

    def load(self, build: Build) -> None:
        """Take the device code of the library that is about to be opened and register itself."""
        self._loading = [
            DeviceModule(Program(code, self.memory), sources, build.foreign_target)
            for code, sources in build.device_code
        ]
        self.modules += self._loading

    def register(self, address: int, name: str) -> None:
        self._symbols[address] = name, self._loading

    def launch(
        self,
        stub: int,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: int,
        dynamic_lds: int,
        file: str | None,
        line: int,
    ) -> None:
        activity = self.activity
        if activity.stopped or activity.failure:
            return
        module, kernel = self._kernel_at(stub)
        pointers = ctypes.cast(arguments, ctypes.POINTER(ctypes.c_void_p))
        values = [
            ctypes.string_at(pointers[at], each.size) for at, each in enumerate(kernel.arguments)
        ]
        launch = Launch(kernel, _triple(grid), _triple(block), values, dynamic_lds)
        activity.kernels.append(kernel_name(kernel.name))
        schedule = self._schedule
        execution = launch.run(
            activity.observers, schedule.threads, schedule.seed, activity.time_left
        )
        sys.stdout.write(take_printed(module.program))
        activity.stopped = not execution.completed
        for fault in execution.faults:
            site = module.sources.place(file, line) if file else self._here()
            activity.add(module.finding(self._with_cause(fault, values), site))

    def report(self, fault: Fault, otherwise: Place) -> None:
        """Add a fault that an observer found after the last launch."""
        for module in self.modules:
            instruction, program = fault.instruction, module.program
            if instruction is None or instruction in program.instructions[instruction.index :][:1]:
                self.activity.add(module.finding(fault, otherwise))
                return
        self.activity.add(
            Finding(fault.kind, fault.severity, fault.message, *otherwise, fault.advice)
        )

    def occupancy(self, stub: int, threads: int, dynamic_lds: int) -> int:
        _, kernel = self._kernel_at(stub)
        return Launch(
            kernel, (1, 1, 1), (max(threads, 1), 1, 1), (), dynamic_lds
        ).workgroups_per_unit

    def synchronize(self) -> None:
        self.activity.synchronized = True

    def allocate(self, size: int) -> int:
        if size == 0:
            return 0
        if size > _LARGEST_ALLOCATION:
            raise CannotJudgeError(f"hipMalloc of {size:,} bytes is past the emulator's 16 GiB")
        pages = spaced_bytes(size)
        allocation = self.memory.add(
            pages.ctypes.data, size, "memory from hipMalloc", defined=False
        )
        allocation.owner = pages
        return allocation.address

    def free(self, address: int) -> None:
        allocation = self.memory.find(address)
        if (
            allocation
            and allocation.address == address
            and isinstance(allocation.owner, np.ndarray)
        ):
            self.memory.remove(allocation)
        elif address:
            raise InvalidValueError

    def copy(self, to: int, source: int, size: int, kind: int) -> None:
        if size == 0:
            return
        target = self._checked("hipMemcpy writes", to, size, required=kind in _TO_DEVICE)
        origin = self._checked("hipMemcpy reads", source, size, required=kind in _FROM_DEVICE)
        ctypes.memmove(to, source, size)
        if target or origin:
            self.activity.did_outside("hipMemcpy")
        if target:
            self.written(target, "hipMemcpy")
            _define(target, to, size)

    def fill(self, to: int, value: int, width: int, count: int) -> None:
        size = width * count
        if size and (target := self._checked("hipMemset writes", to, size, required=True)):
            np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(to)).view(f"u{width}").fill(
                value
            )
            self.activity.did_outside("hipMemset")
            self.written(target, "hipMemset")
            _define(target, to, size)

    def symbol_address(self, shadow: int) -> int:
        name, modules = self._symbols.get(shadow, ("", []))
        for module in modules:
            try:
                return module.program.symbol(name)[0]
            except KeyError:
                continue
        raise InvalidValueError

    def written(self, allocation: Allocation, writer: str) -> None:
        """Note a write that no kernel made."""
        if allocation.read_only:
            message = f"{writer} writes to an input, {allocation.name}"
            advice = "allocate a tensor instead: a benchmark passes the same inputs to every call"
            self.activity.add(Finding("input-modified", "warning", message, *self._here(), advice))

    def _kernel_at(self, stub: int) -> tuple[DeviceModule, Kernel]:
        name, modules = self._symbols.get(stub, (hex(stub), []))
        for module in modules:
            if name in module.program.kernels:
                return module, module.program.kernels[name]
        self._refuse("launch", f"the device code has no kernel {kernel_name(name)}")
        raise InvalidValueError

    def _with_cause(self, fault: Fault, arguments: Sequence[bytes]) -> Fault:
        """A forgotten `device=` would look like an overrun of whichever tensor lies nearest."""
        for number, argument in enumerate(arguments if fault.kind == "out-of-bounds" else (), 1):
            address = int.from_bytes(argument, "little")
            if any(address in span for span in self.cpu_tensors):
                message = f"the kernel's argument {number} points at a tensor on the CPU"
                return replace(fault, message=message, advice='make it with device="cuda"')
        return fault

    def _checked(
        self, access: str, address: int, size: int, *, required: bool
    ) -> Allocation | None:
        """The allocation at an address that may also be the host's, unless `required`."""
        allocation = self.memory.find(address)
        if allocation is None and (required or address == 0):
            self._refuse("out-of-bounds", f"{access} at {address:#x}, which is no device memory")
            raise InvalidValueError
        if allocation is not None and (excess := address + size - allocation.end) > 0:
            where = f"{excess:,} bytes past the end of {allocation.name}"
            self._refuse("out-of-bounds", f"{access} {where} ({allocation.size:,} bytes)")
            raise InvalidValueError
        return allocation

    def _refuse(self, kind: str, message: str) -> None:
        self.activity.add(
            Finding(kind, "error", message, *self._here(), "check the call's arguments")
        )
        self.activity.stopped = True

    def _here(self) -> Place:
        return Place(str(self.activity.submission), self.activity.line())


def _triple(sizes: Sequence[int]) -> tuple[int, int, int]:
    x, y, z = sizes
    return x, y, z


def _define(allocation: Allocation, address: int, size: int) -> None:
    if allocation.undefined is not None:
        allocation.undefined[address - allocation.address :][:size] = 0
