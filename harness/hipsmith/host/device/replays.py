"""Launches that repeat an earlier one, and so need not be emulated or sanitized again.

The emulator is deterministic: the same launch on the same memory has the same effect. That also
holds if the task's inputs have moved, unless their addresses are in memory somewhere.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from hipsmith.emulator import Allocation, Execution, Launch, Memory, Observer
from hipsmith.host.device.contents import Backup, bytes_at, digest
from hipsmith.host.device.pages import Allocator

# Comparing memory must stay cheaper than emulating.
FREE_BYTES = 128 * 2**20
BYTES_PER_INSTRUCTION = 16

Effect = dict[int, Backup]  # by the number of the allocation
Execute = Callable[[Sequence[Observer]], Execution]


@runtime_checkable
class Checker(Protocol):
    """An observer that need not see a launch twice, unless it follows garbage through a call."""

    @property
    def follows_garbage(self) -> bool: ...


class Replays:
    """Those of one case."""

    def __init__(self, memory: Memory, allocator: Allocator) -> None:
        self.inputs: list[Allocation] = []  # of the current call, from `allocator`
        self._memory, self._allocator = memory, allocator
        self._effects: dict[Hashable, Effect] = {}
        self._checked: set[Hashable] = set()
        self._compared = self._emulated = 0  # bytes, and instructions

    def run(self, launch: Launch, observers: Sequence[Observer], execute: Execute) -> Execution:
        execution = self._run(launch, observers, execute)
        self._emulated += execution.instructions
        if any(isinstance(each, Checker) and each.follows_garbage for each in observers):
            self._checked.clear()
        return execution

    def _run(self, launch: Launch, observers: Sequence[Observer], execute: Execute) -> Execution:
        others = [each for each in self._memory if each not in self.inputs]
        allocations = [*self.inputs, *others]
        if (before := self._states(allocations)) is None:
            return execute(observers)
        places = tuple(each.address for each in others)
        geometry = launch.kernel, launch.grid, launch.block, launch.dynamic_lds
        key = geometry, self._arguments(launch), places, before
        if key in self._checked:
            observers = [each for each in observers if not isinstance(each, Checker)]
        if not observers and key in self._effects:
            for at, backup in self._effects[key].items():
                backup.restore(allocations[at])
            return Execution(completed=True)

        execution = execute(observers)
        if execution.completed and all(each.severity != "error" for each in execution.faults):
            if any(isinstance(each, Checker) for each in observers):
                self._checked.add(key)
            after = self._states(allocations)
            if after is not None and not self._holds_input_address(allocations, after):
                changed = (at for at, state in enumerate(after) if state != before[at])
                self._effects[key] = {at: Backup.of(allocations[at]) for at in changed}
        return execution

    def _states(self, allocations: list[Allocation]) -> tuple[Hashable, ...] | None:
        """What each holds: the name of the file that it still equals, or else a digest."""
        files = [self._allocator.unchanged_file(each.address) for each in allocations]
        size = sum(each.size for each, file in zip(allocations, files, strict=True) if not file)
        if self._compared + size > FREE_BYTES + BYTES_PER_INSTRUCTION * self._emulated:
            return None
        self._compared += size
        return tuple(file or digest(each) for each, file in zip(allocations, files, strict=True))

    def _arguments(self, launch: Launch) -> Hashable:
        """With each address in an input as that input's number and an offset."""

        def word(data: bytes) -> Hashable:
            value = int.from_bytes(data, "little")
            for number, each in enumerate(self.inputs):
                if each.address <= value <= each.end:
                    return number, value - each.address
            return data

        given = [launch.arguments] if isinstance(launch.arguments, bytes) else launch.arguments
        return tuple(word(each[at : at + 8]) for each in given for at in range(0, len(each), 8))

    def _holds_input_address(self, allocations: list[Allocation], states: Sequence[object]) -> bool:
        halves = {end >> 32 for each in self.inputs for end in (each.address, each.end)}
        for allocation, state in zip(allocations, states, strict=True):
            words = bytes_at(allocation.address, allocation.size & ~3).view(np.uint32)
            if isinstance(state, bytes) and any((words == half).any() for half in halves):
                return True
        return False
