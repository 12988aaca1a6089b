"""Follows unwritten memory through torch's operations, as the sanitizer does through kernels.

An operation that reads some is repeated on two copies that hold different garbage. The bytes in
which the results differ depend on it, and count as unwritten too.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils._pytree import tree_map_only

from hipsmith.emulator import Allocation
from hipsmith.emulator.memory import DEFINED, FROM_GARBAGE, NEVER_WRITTEN
from hipsmith.host.torch.storages import Storage, Storages, states_of, storage_of
from hipsmith.tensors import tensors_in

_FLIPS = (0xFF, 0x81)  # `sanitizer/core/twins.hpp` says why
# These take no value from their first operand.
_OVERWRITING = {
    *("copy_", "fill_", "zero_", "__setitem__"),
    *("normal_", "uniform_", "random_", "bernoulli_", "exponential_"),
}

Operands = tuple[tuple[Any, ...], dict[str, Any]]
Operation = Callable[[tuple[Any, ...], dict[str, Any]], Sequence[torch.Tensor]]  # what it writes


class Twins(NamedTuple):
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

    def read_by_host(self, operands: Any) -> bool:
        """Return whether any of the tensors has bytes that nothing wrote."""
        state = self._state_of(operands)
        self._is_lost |= bool(state & FROM_GARBAGE)
        return bool(state & NEVER_WRITTEN)

    def run_twins(self, name: str, operation: Operation, operands: Operands) -> Twins | None:
        """None if the operation reads no garbage. Call it before one that works in place."""
        args, named = operands
        skips_first = name in _OVERWRITING or name.endswith("_like") or name.startswith("new_")
        read = [args[skips_first:], [value for key, value in named.items() if key != "out"]]
        if not (state := self._state_of(read)):
            return None
        results = [self._run(operation, operands, flip) for flip in _FLIPS]
        # Two other values may well compare as the real one does.
        is_test = any(each.dtype == torch.bool for each in results[0])
        self._is_lost |= is_test and bool(state & FROM_GARBAGE)
        return Twins(results, NEVER_WRITTEN if state & NEVER_WRITTEN else FROM_GARBAGE)

    def mark(self, written: Sequence[torch.Tensor], twins: Twins, origin: str) -> None:
        for index, tensor in enumerate(written):
            if self._storages.is_on_host(tensor):
                self._is_lost |= twins.state == FROM_GARBAGE
                continue
            real = _bytes_of(tensor)
            differs = np.zeros(real.shape, bool)
            for results in twins.results:
                alike = index < len(results) and results[index].shape == tensor.shape
                differs |= _bytes_of(results[index]) != real if alike else True
            if differs.any():
                allocation = self._storages.find(tensor) or self._storages.add(tensor, origin)
                if allocation.undefined is None:
                    allocation.undefined = np.zeros(allocation.size, np.uint8)
                states_of(tensor, allocation)[differs] = twins.state

    def _state_of(self, operands: Any) -> int:
        """The states of all their bytes, or-ed together."""
        state = DEFINED
        for tensor in tensors_in(operands):
            allocation = None if self._storages.is_on_host(tensor) else self._storages.find(tensor)
            if allocation is None or allocation.undefined is None:
                continue
            self._read.add(allocation)
            if allocation.undefined.any():
                state |= int(np.bitwise_or.reduce(states_of(tensor, allocation), None))
        return state

    def _run(self, operation: Operation, operands: Operands, flip: int) -> Sequence[torch.Tensor]:
        copies: dict[Storage, Storage] = {}

        def twin(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.layout != torch.strided or not tensor.numel():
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
                return operation(*tree_map_only(torch.Tensor, twin, operands))
        except (RuntimeError, IndexError):  # the garbage was an index or a size
            return []


def _bytes_of(tensor: torch.Tensor) -> NDArray[np.uint8]:
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return flat.view(torch.uint8).numpy().reshape(*tensor.shape, tensor.element_size())
