"""One launch of a kernel, from its checks to its faults."""

import ctypes
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hipsmith.emulator import abi
from hipsmith.emulator.entry import Arguments, Dimensions, Entry, initial_mode
from hipsmith.emulator.faults import EXPLANATIONS, Fault, Report, fold
from hipsmith.emulator.kernel import Kernel
from hipsmith.emulator.memory import Allocation
from hipsmith.emulator.native import core
from hipsmith.errors import CannotJudgeError

_MAX_WORK_ITEMS = 2**32 - 1


@dataclass
class Execution:
    instructions: int = 0  # executed by waves
    completed: bool = False  # False if the kernel was refused or stopped
    ordered: bool = False  # its workgroups affect each other, so they ran on one thread
    faults: list[Fault] = field(default_factory=list)


class Observer(Protocol):
    """The Python half of an observer; `core/observer.hpp` has the hooks of its C++ half."""

    def begin(self, launch: "Launch") -> int:
        """Return the address of a C++ `Observer` for this launch."""

    def end(self, launch: "Launch", reports: Sequence[Report]) -> Iterable[Fault]:
        """Free the C++ half, and explain those of `reports` whose codes are this observer's."""


@dataclass(frozen=True, eq=False)
class Launch:
    kernel: Kernel
    grid: Dimensions  # in workgroups
    block: Dimensions
    arguments: Arguments = ()
    dynamic_lds: int = 0

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    @property
    def waves(self) -> int:
        """In each workgroup."""
        return math.ceil(math.prod(self.block) / self.kernel.target.wave_size)

    @property
    def lds_bytes(self) -> int:
        return self.kernel.lds_bytes + self.dynamic_lds

    @property
    def workgroups_per_unit(self) -> int:
        return min(self.kernel.occupancy_limits(self.waves, self.dynamic_lds).values())

    def workgroup_at(self, flat: int) -> Dimensions:
        width, height, _ = self.grid
        return flat % width, flat // width % height, flat // width // height

    def run(
        self,
        observers: Sequence[Observer] = (),
        threads: int | None = None,
        seed: int | None = None,
        time_limit: float = 60.0,
    ) -> Execution:
        """`seed` varies the order of waves and workgroups; `threads` changes only the speed."""
        if refusal := self._refusal():
            return Execution(faults=[Fault("launch", "error", *refusal, kernel=self.kernel.name)])
        entry = Entry(self.kernel, self.grid, self.block, self.arguments, self.dynamic_lds)
        allocations = [*self.kernel.program.memory, entry.allocation]
        allocations.sort(key=lambda each: each.address)
        request = self._request(threads or len(os.sched_getaffinity(0)), seed, time_limit)
        watching = [observer.begin(self) for observer in observers]

        execution, reports = self._execute(request, entry, allocations, watching)
        faults = [EXPLANATIONS[each.code](each) for each in reports if each.code in EXPLANATIONS]
        for observer in observers:
            faults += observer.end(self, reports)
        _refuse_unsupported(reports)
        execution.faults = fold(faults)
        return execution

    def _refusal(self) -> tuple[str, str] | None:
        """Why the HIP runtime would refuse this launch, and what to do."""
        if min(self.grid) < 1 or min(self.block) < 1:
            message = f"the launch is empty: grid {self.grid}, block {self.block}"
            return message, "round the grid's size up, or skip the launch"
        gpu = self.kernel.target
        limits = {
            "a workgroup can have": gpu.max_threads,
            "__launch_bounds__ allows": self.kernel.max_threads,
        }
        for limit, allowed in limits.items():
            if (threads := math.prod(self.block)) > allowed:
                message = f"{threads:,} threads are more than the {allowed:,} that {limit}"
                return message, "launch a smaller block"
        if self.lds_bytes > gpu.lds_bytes:
            message = (
                f"{self.lds_bytes:,} bytes of LDS are more than a compute unit's {gpu.lds_bytes:,}"
            )
            return message, "use smaller tiles or fewer stages"
        extents = (groups * size for groups, size in zip(self.grid, self.block, strict=True))
        if max(*extents, self.workgroups) > _MAX_WORK_ITEMS:
            return f"the grid {self.grid} is too large", "check its size for a negative number"
        return None

    def _request(self, threads: int, seed: int | None, time_limit: float) -> abi.Request:
        program, descriptor = self.kernel.program, self.kernel.descriptor
        gpu = self.kernel.target
        return abi.Request(
            program=ctypes.addressof(program.records),
            program_size=len(program.records),
            entry=self.kernel.entry,
            mode=initial_mode(self.kernel),
            grid=tuple(self.grid),
            block=tuple(self.block),
            workgroup_id_mask=descriptor.rsrc2 >> 7 & 0b111,
            work_item_dimensions=(descriptor.rsrc2 >> 11 & 0b11) + 1,
            vector_registers=program.vector_registers(self.kernel),
            lds_bytes=self.lds_bytes,
            scratch_bytes=self.kernel.scratch_bytes,
            dies=gpu.dies,
            resident_workgroups=gpu.compute_units * max(self.workgroups_per_unit, 1),
            threads=threads,
            shuffled=seed is not None,
            seed=(seed or 0) % 2**64,
            time_limit=time_limit,
        )

    def _execute(
        self,
        request: abi.Request,
        entry: Entry,
        allocations: list[Allocation],
        observers: list[int],
    ) -> tuple[Execution, list[Report]]:
        scalars = entry.user_scalars()
        scalar_array = ctypes.create_string_buffer(scalars)
        allocation_array = (abi.Allocation * len(allocations))(*map(_describe, allocations))
        observer_array = (ctypes.c_void_p * len(observers))(*observers)
        request.user_scalars = ctypes.addressof(scalar_array)
        request.user_scalar_count = len(scalars) // 4
        request.allocations = ctypes.addressof(allocation_array)
        request.allocation_count = len(allocations)
        request.observers = ctypes.addressof(observer_array)
        request.observer_count = len(observers)

        summary = abi.Summary()
        finished = core().hipsmith_launch(ctypes.byref(request))
        core().hipsmith_summarize(finished, summary)
        reports = [self._report(raw, allocations) for raw in summary.faults[: summary.fault_count]]
        core().hipsmith_release(finished)
        reports.sort(key=lambda report: (report.instruction.index, report.code))
        return Execution(summary.instructions, summary.completed, summary.ordered), reports

    def _report(self, raw: abi.Fault, allocations: list[Allocation]) -> Report:
        instructions = self.kernel.program.instructions
        other = None if raw.other == abi.NO_INSTRUCTION else instructions[raw.other]
        place = raw.workgroup, raw.wave, raw.lane
        code, instruction = raw.code.decode(), instructions[raw.instruction]
        return Report(
            self, allocations, code, instruction, other, *place, raw.count, (*raw.details,)
        )


def _describe(allocation: Allocation) -> abi.Allocation:
    undefined = None if allocation.undefined is None else allocation.undefined.ctypes.data
    return abi.Allocation(allocation.address, allocation.size, undefined, allocation.read_only)


def _refuse_unsupported(reports: Iterable[Report]) -> None:
    for report in reports:
        instruction = report.instruction
        lack = f"lacks {instruction.unsupported}" if report.code == "unsupported" else report.code
        if lack.startswith("lacks "):
            raise CannotJudgeError(f"the emulator {lack}, in `{instruction.text}`")
