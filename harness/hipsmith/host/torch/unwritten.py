"""Follows unwritten memory through torch's operations, as the sanitizer does through kernels.

An operation that reads some also runs on two shadow copies that hold other garbage. The bytes in
which the results differ depend on it, and count as unwritten too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from hipsmith.emulator import Allocation
from hipsmith.emulator.memory import DEFINED, FROM_GARBAGE, NEVER_WRITTEN
from hipsmith.host.torch.cpu_kernels import compute
from hipsmith.host.torch.operators import Operation
from hipsmith.host.torch.storages import Storage, Storages, has_memory, states_of, storage_of

_FLIPS = (0xFF, 0x81)  # `sanitizer/core/taint.hpp` says why


class Shadows(NamedTuple):
    """What an operation writes when it reads other garbage."""

    results: list[Sequence[torch.Tensor]]
    state: int  # of the bytes that differ


class Unwritten:
    def __init__(self, storages: Storages) -> None:
        self._storages = storages
        self._read: set[Allocation] = set()
        self._is_lost = False  # the host may act on garbage that a kernel stored

    def take_followed(self) -> set[Allocation]:
        """Those that torch has read since last asked, if all their garbage is accounted for."""
        followed = set() if self._is_lost else self._read
        self._read, self._is_lost = set(), False
        return followed

    def read_by_host(self, tensors: Sequence[torch.Tensor]) -> bool:
        """Return whether any of the tensors has bytes that nothing wrote."""
        state = self._state_of(tensors)
        self._is_lost |= bool(state & FROM_GARBAGE)
        return bool(state & NEVER_WRITTEN)

    def run_shadows(self, operation: Operation) -> Shadows | None:
        """None if the operation reads no garbage. Call it before the operation runs."""
        if not (state := self._state_of(operation.read)):
            return None
        results = [self._run(operation, flip) for flip in _FLIPS]
        # Two other values may well compare as the real one does.
        is_test = any(each.dtype == torch.bool for each in results[0])
        self._is_lost |= is_test and bool(state & FROM_GARBAGE)
        return Shadows(results, NEVER_WRITTEN if state & NEVER_WRITTEN else FROM_GARBAGE)

    def mark(self, written: Sequence[torch.Tensor], shadows: Shadows, origin: str) -> None:
        for index, tensor in enumerate(written):
            if self._storages.is_on_host(tensor):
                self._is_lost |= shadows.state == FROM_GARBAGE
                continue
            real = _bytes_of(tensor)
            differs = np.zeros(real.shape, bool)
            for results in shadows.results:
                alike = index < len(results) and results[index].shape == tensor.shape
                differs |= _bytes_of(results[index]) != real if alike else True
            if differs.any():
                allocation = self._storages.find(tensor) or self._storages.add(tensor, origin)
                if allocation.undefined is None:
                    allocation.undefined = np.zeros(allocation.size, np.uint8)
                states_of(tensor, allocation)[differs] = shadows.state

    def _state_of(self, tensors: Sequence[torch.Tensor]) -> int:
        """The states of all their bytes, or-ed together."""
        state = DEFINED
        for tensor in tensors:
            allocation = None if self._storages.is_on_host(tensor) else self._storages.find(tensor)
            if allocation is None or allocation.undefined is None:
                continue
            self._read.add(allocation)
            if allocation.undefined.any():
                state |= int(np.bitwise_or.reduce(states_of(tensor, allocation), None))
        return state

    def _run(self, operation: Operation, flip: int) -> Sequence[torch.Tensor]:
        copies: dict[Storage, Storage] = {}

        def shadow(tensor: torch.Tensor) -> torch.Tensor:
            if not has_memory(tensor) or not tensor.numel():
                return tensor
            if (storage := tensor.untyped_storage()) not in copies:
                content = torch.empty(0, dtype=torch.uint8).set_(storage).numpy().copy()
                if (allocation := self._storages.find(tensor)) and allocation.undefined is not None:
                    is_garbage = allocation.undefined != DEFINED
                    content[is_garbage] ^= 1 if tensor.dtype == torch.bool else flip
                copies[storage] = storage_of(content)
            place = tensor.storage_offset(), tensor.shape, tensor.stride()
            return torch.empty(0, dtype=tensor.dtype).set_(copies[storage], *place)

        try:
            with torch.random.fork_rng(devices=[]):
                other = operation.with_tensors(shadow)
                return other.outputs(compute(other))
        except (RuntimeError, IndexError):  # the garbage was an index or a size
            return []


def _bytes_of(tensor: torch.Tensor) -> NDArray[np.uint8]:
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).numpy().reshape(*tensor.shape, tensor.element_size())
