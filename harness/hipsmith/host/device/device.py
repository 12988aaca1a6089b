"""The GPU as the HIP runtime sees it. Its memory, its modules, and their launches."""

import ctypes
import mmap
import sys
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np

from hipsmith.emulator import (
    Allocation,
    Execution,
    Fault,
    Kernel,
    Launch,
    Memory,
    Observer,
    Program,
)
from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host.build.places import Place, Places
from hipsmith.host.device.async_copies import AsyncCopies
from hipsmith.host.device.contents import bytes_at
from hipsmith.host.device.handles import Handles
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.device.module import DeviceModule, kernel_name
from hipsmith.host.device.pages import spaced_bytes
from hipsmith.host.device.printf import take_printed
from hipsmith.host.device.replays import Replays
from hipsmith.host.device.status import HipError, Status
from hipsmith.host.device.streams import DEFAULT_STREAM, Event, Streams
from hipsmith.host.device.vendor_code import with_vendor_timing
from hipsmith.results.record import Finding
from hipsmith.target import Target
from hipsmith.toolchain import DeviceCode
from hipsmith.transfer import Transfer

_LARGEST_ALLOCATION = 16 * 2**30
_TO_DEVICE, _FROM_DEVICE = (1, 3), (2, 3)  # hipMemcpyKind

Arguments = Sequence[bytes] | bytes  # the bytes of each, or one buffer that holds them all


@dataclass(frozen=True)
class Schedule:
    threads: int | None = None
    seed: int | None = None


class Device:
    """Everything that one submission has loaded and allocated."""

    def __init__(self, target: Target, schedule: Schedule) -> None:
        self.target = target
        self.invocation = Invocation(Path(), time_limit=0)  # the latest
        self.memory = Memory()
        self.pinned: weakref.WeakSet[Allocation] = weakref.WeakSet()  # those of the host
        self.streams = Streams()
        self.async_copies = AsyncCopies()
        self.handles = Handles()
        self.has_own_memory = True  # not for a task that keeps its tensors on the CPU
        self.replays: Replays | None = None
        self.modules: list[DeviceModule] = []
        self.library_checkouts: list[Path] = []
        self.cpu_tensors: list[range] = []  # whose addresses the call has asked for
        # Takes the tensors that torch has freed out of `memory`, since their pages are gone.
        # It returns the others, to be held by whoever reads all of `memory`.
        self.forget_freed: Callable[[], object] = list
        self._schedule = schedule

    def load_module(self, code: DeviceCode, sources: Places | None = None) -> DeviceModule:
        """Load any producer's code. `sources` tells the user's line for an instruction."""
        self.modules.append(DeviceModule(Program(code, self.memory), sources))
        return self.modules[-1]

    def module_of(self, kernel: Kernel) -> DeviceModule:
        return next(each for each in self.modules if each.program is kernel.program)

    def launch_kernel(
        self,
        module: DeviceModule,
        name: str,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Arguments,
        dynamic_lds: int = 0,
        *,
        stream: int = DEFAULT_STREAM,
        cooperative: bool = False,
        site: Place | None = None,
    ) -> None:
        """Run a kernel, or add it to the graph that `stream` is being captured into.

        A fault that has no line of its own is put at `site`, by default the current Python line.
        """
        kernel, site = module.program.kernels[name], site or self._here()
        launch = Launch(kernel, _triple(grid), _triple(block), arguments, dynamic_lds)
        if self.streams.any_captured and not self.streams.is_captured(stream):
            self.invocation.add(_not_captured(kernel_name(name), site))
        self.streams.submit(stream, lambda: self._run(module, launch, site, cooperative))

    def report(self, fault: Fault, otherwise: Place) -> None:
        """Add a fault that an observer found after the last launch."""
        self.invocation.add(self.finding(fault, otherwise))

    def finding(self, fault: Fault, otherwise: Place) -> Finding:
        for module in self.modules:
            instruction, program = fault.instruction, module.program
            if instruction is None or instruction in program.instructions[instruction.index :][:1]:
                return module.finding(fault, otherwise)
        return Finding(fault.kind, fault.severity, fault.message, *otherwise, fault.advice)

    def synchronize(self, stream: int | None = None) -> None:
        self.streams.refuse_in_capture(stream)
        self.async_copies.finish()
        self.invocation.synchronized = True

    def wait_for(self, event: Event) -> None:
        self.async_copies.finish(event.seconds)
        self.invocation.synchronized = True

    def allocate(self, size: int, shared: bool = False) -> int:
        """Memory that is `shared` with the host is written unseen, so it counts as initialised."""
        if size == 0:
            return 0
        if size > _LARGEST_ALLOCATION:
            raise CannotJudgeError(f"hipMalloc of {size:,} bytes is past the emulator's 16 GiB")
        self.invocation.allocations += 1
        pages = np.frombuffer(mmap.mmap(-1, size), np.uint8) if shared else spaced_bytes(size)
        allocation = self.memory.add(
            pages.ctypes.data, size, "memory from hipMalloc", defined=bool(shared)
        )
        allocation.owner = pages
        if shared:
            self.pinned.add(allocation)
        return allocation.address

    def free(self, address: int) -> None:
        allocation = self.memory.find(address)
        if (
            allocation
            and allocation.address == address
            and isinstance(allocation.owner, np.ndarray)
        ):
            self.memory.remove(allocation)
            self.invocation.allocations += 1
            self.synchronize()  # hipFree waits for all earlier work
        elif address:
            raise HipError(Status.INVALID_VALUE)

    def copy(self, to: int, source: int, size: int, kind: int) -> None:
        if size == 0:
            return
        target = self._checked("hipMemcpy writes", to, size, required=kind in _TO_DEVICE)
        origin = self._checked("hipMemcpy reads", source, size, required=kind in _FROM_DEVICE)
        if origin:
            origin.mark_read([source], size)
        if not (target and origin):  # with pageable memory even hipMemcpyAsync waits
            self.async_copies.finish()
        with self.async_copies.arrived():
            if target in self.pinned and origin and origin not in self.pinned:
                self.async_copies.add(to, size, target, to_host=True)
            ctypes.memmove(to, source, size)
        if target or origin:
            crosses_pcie = not (target and origin)
            self.invocation.did_outside(
                "hipMemcpy", Transfer(size, size, crosses_pcie=crosses_pcie)
            )
            if crosses_pcie:
                self.synchronize()
        if target:
            self.written(target, "hipMemcpy")
            target.set_states(to, size, origin.states(source, size) if origin else None)

    def fill(self, to: int, value: int, width: int, count: int) -> None:
        size = width * count
        if size and (target := self._checked("hipMemset writes", to, size, required=True)):
            with self.async_copies.arrived():
                bytes_at(to, size).view(f"u{width}").fill(value)
            self.invocation.did_outside("hipMemset", Transfer(0, size))
            self.written(target, "hipMemset")
            target.set_states(to, size, None)

    def written(self, allocation: Allocation, writer: str) -> None:
        """Note a write that no kernel made."""
        if allocation.read_only:
            message = f"{writer} writes to an input, {allocation.name}"
            advice = "allocate a tensor instead: a benchmark passes the same inputs to every call"
            self.invocation.add(
                Finding("input-modified", "warning", message, *self._here(), advice)
            )

    def host_access(self, address: int, writes: int) -> None:
        """Host code is about to touch device memory."""
        if self.has_own_memory:
            allocation = self.memory.find(address)
            place = allocation.name if allocation else f"{address:#x}"
            message = f"host code {'writes' if writes else 'reads'} device memory: {place}"
            advice = "use a kernel or hipMemcpy, or take the tensor to the CPU first"
            self.error("host-access", message, advice)

    def error(self, kind: str, message: str, advice: str) -> None:
        """Report a fault of the host's code, at the submission's current line."""
        self.invocation.add(Finding(kind, "error", message, *self._here(), advice))

    def refuse(self, kind: str, message: str, status: Status = Status.INVALID_VALUE) -> NoReturn:
        """A call that HIP would turn down, and without which nothing later means anything."""
        self.error(kind, message, "check the call's arguments")
        self.invocation.stopped = True
        raise HipError(status, message)

    def _run(self, module: DeviceModule, launch: Launch, site: Place, cooperative: bool) -> None:
        invocation, schedule = self.invocation, self._schedule
        if invocation.stopped or invocation.failure:
            return
        if cooperative and launch.workgroups > (room := self._resident_workgroups(launch)):
            invocation.add(_too_large(launch, room, site))
            invocation.stopped = True
            return
        _held = self.forget_freed()
        module.announce_launch(cooperative=cooperative)
        invocation.kernels.append(kernel_name(launch.kernel.name))

        def execute(observers: Sequence[Observer]) -> Execution:
            return launch.run(observers, schedule.threads, schedule.seed, invocation.time_left)

        try:
            with self.async_copies.arrived():
                if self.replays:
                    execution = self.replays.run(launch, invocation.observers, execute)
                else:
                    execution = execute(invocation.observers)
        except HipsmithError as error:
            invocation.abort(error)
        sys.stdout.write(take_printed(module.program))
        invocation.stopped = not execution.completed
        invocation.instructions += execution.instructions
        for fault in with_vendor_timing(
            execution.faults, module.program.code, self.library_checkouts
        ):
            on_cpu = self._access_to_cpu_tensor(fault, launch.arguments)
            invocation.add(module.finding(on_cpu or fault, site))
            invocation.stopped |= on_cpu is not None

    def _resident_workgroups(self, launch: Launch) -> int:
        return self.target.compute_units * launch.workgroups_per_unit if launch.waves else 0

    def _access_to_cpu_tensor(self, fault: Fault, arguments: Arguments) -> Fault | None:
        """A forgotten `device=` would look like an overrun of whichever tensor lies nearest.

        On a GPU it is a page fault, however near the two happen to lie here.
        """
        if fault.address is None or isinstance(arguments, bytes):
            return None
        spans = [s for s in self.cpu_tensors if fault.severity == "error" or fault.address in s]
        for number, argument in enumerate(arguments, 1):
            address = int.from_bytes(argument, "little")
            if any(address in span for span in spans) and not self.memory.find(address):
                message = f"the kernel's argument {number} points at a tensor on the CPU"
                advice = 'make it with device="cuda"'
                return replace(fault, severity="error", message=message, advice=advice)
        return None

    def _checked(
        self, access: str, address: int, size: int, *, required: bool
    ) -> Allocation | None:
        """The allocation at an address that may also be the host's, unless `required`."""
        self.forget_freed()
        allocation = self.memory.find(address)
        if allocation is None and (required or address == 0):
            self.refuse("out-of-bounds", f"{access} at {address:#x}, which is no device memory")
        if allocation is not None and (excess := address + size - allocation.end) > 0:
            where = f"{excess:,} bytes past the end of {allocation.name}"
            self.refuse("out-of-bounds", f"{access} {where} ({allocation.size:,} bytes)")
        return allocation

    def _here(self) -> Place:
        return Place(str(self.invocation.submission), self.invocation.line())


def _not_captured(kernel: str, site: Place) -> Finding:
    message = (
        f"{kernel} was launched on another stream than the one being captured, "
        "so it ran at once and a replay of the graph leaves it out"
    )
    advice = "launch it on the stream that is being captured, or do without the graph"
    return Finding("graph", "warning", message, *site, advice, kernel=kernel)


def _too_large(launch: Launch, room: int, site: Place) -> Finding:
    message = (
        f"a cooperative launch needs all its {launch.workgroups:,} workgroups on the GPU at once, "
        f"and there is room for {room:,}"
    )
    advice = "size the grid with hipOccupancyMaxActiveBlocksPerMultiprocessor"
    return Finding("launch", "error", message, *site, advice, kernel_name(launch.kernel.name))


def _triple(sizes: Sequence[int]) -> tuple[int, int, int]:
    x, y, z = sizes
    return x, y, z
