"""One launch of a kernel, from its checks to its faults."""

import ctypes
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hipsmith.emulator import abi
from hipsmith.emulator.dispatch import Dispatch
from hipsmith.emulator.entry import Kernarg, initial_mode, service_at
from hipsmith.emulator.faults import EXPLANATIONS, Fault, Report, fold
from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.kernel import Kernel
from hipsmith.emulator.memory import Allocation
from hipsmith.emulator.native import core
from hipsmith.errors import CannotJudgeError


@dataclass
class Execution:
    instructions: int = 0  # executed by waves
    completed: bool = False  # False if the kernel was refused or stopped
    ordered: bool = False  # its workgroups affect each other, so they took turns
    faults: list[Fault] = field(default_factory=list)


class Observer(Protocol):
    """The Python half of an observer; `core/observer.hpp` has the hooks of its C++ half."""

    def begin(self, launch: "Launch") -> int:
        """Return the address of a C++ `Observer` for this launch."""

    def end(self, launch: "Launch", reports: Sequence[Report]) -> Iterable[Fault]:
        """Free the C++ half, and explain those of `reports` whose codes are this observer's."""


@dataclass(frozen=True, eq=False)
class Launch(Dispatch):
    def run(
        self,
        observers: Sequence[Observer] = (),
        threads: int | None = None,
        seed: int | None = None,
        time_limit: float = 60.0,
    ) -> Execution:
        """`seed` varies the order of waves and workgroups; `threads` changes only the speed."""
        if refusal := self.refusal():
            return Execution(faults=[Fault("launch", "error", *refusal, kernel=self.kernel.name)])
        if instruction := self.kernel.past_its_registers:
            return Execution(faults=[_past_registers(self.kernel, instruction)])
        kernarg = Kernarg(self)
        allocations = [*self.kernel.program.memory, kernarg.allocation]
        allocations.sort(key=lambda each: each.address)
        request = self._request(threads or len(os.sched_getaffinity(0)), seed, time_limit)
        watching = [observer.begin(self) for observer in observers]

        execution, reports = self._execute(request, kernarg, allocations, watching)
        faults = [EXPLANATIONS[each.code](each) for each in reports if each.code in EXPLANATIONS]
        for observer in observers:
            faults += observer.end(self, reports)
        _refuse_unsupported(reports)
        execution.faults = fold(faults)
        return execution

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
            vector_registers=self.kernel.vector_registers,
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
        kernarg: Kernarg,
        allocations: list[Allocation],
        observers: list[int],
    ) -> tuple[Execution, list[Report]]:
        scalars = kernarg.user_scalars()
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


def _past_registers(kernel: Kernel, instruction: Instruction) -> Fault:
    descriptor = kernel.descriptor
    message = (
        f"this instruction uses a register past the {descriptor.first_agpr} VGPRs and "
        f"{descriptor.registers - descriptor.first_agpr} AGPRs that a wave of this kernel is given"
    )
    advice = "list it among the asm statement's clobbers, or raise .amdhsa_next_free_vgpr"
    return Fault("out-of-bounds", "error", message, advice, kernel.name, instruction)


def _describe(allocation: Allocation) -> abi.Allocation:
    arrays = allocation.undefined, allocation.read_lines
    pointers = (None if each is None else each.ctypes.data for each in arrays)
    return abi.Allocation(allocation.address, allocation.size, *pointers, allocation.read_only)


def _refuse_unsupported(reports: Iterable[Report]) -> None:
    for report in reports:
        instruction = report.instruction
        lack = f"lacks {instruction.unsupported}" if report.code == "unsupported" else report.code
        if report.code == "outside-global" and (service := service_at(report.details[0])):
            lack = f"lacks {service}"
        if lack.startswith("lacks "):
            raise CannotJudgeError(f"the emulator {lack}, in `{instruction.text}`")
