"""Which tensors' memory is on the device, and which of its bytes have been written."""

import contextlib
import functools
import weakref
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import torch
from numpy.typing import NDArray

from hipsmith.emulator import Allocation, Memory
from hipsmith.emulator.memory import DEFINED, GARBAGE, LINE_BYTES, NEVER_WRITTEN
from hipsmith.host.device.contents import bytes_at
from hipsmith.host.device.pages import DEVICE_ADDRESSES, spaced_bytes

Storage = torch.UntypedStorage


class Storages:
    """A tensor counts as on the GPU unless the submission itself put it on the CPU.

    Its memory becomes an allocation once its address is asked for, since only then can a kernel
    reach it, or at once if it is uninitialised. It stays one for as long as it lives.
    """

    def __init__(self, memory: Memory) -> None:
        self.on_host: weakref.WeakSet[Storage] = weakref.WeakSet()
        self.pinned: weakref.WeakSet[Storage] = weakref.WeakSet()  # on the host, in a GPU's reach
        self._memory = memory
        self._watched: dict[int, Allocation] = {}  # by address: those whose reads are noted
        self._known: dict[Allocation, weakref.ref[Storage]] = {}

    def is_on_host(self, tensor: torch.Tensor) -> bool:
        tensor = torch.func.debug_unwrap(tensor)  # of `vmap` and its like
        return has_memory(tensor) and tensor.untyped_storage() in self.on_host

    def is_pinned(self, tensor: torch.Tensor) -> bool:
        return has_memory(tensor) and tensor.untyped_storage() in self.pinned

    def put_on_host(self, tensors: Iterable[torch.Tensor], *, pinned: bool = False) -> None:
        for storage in (each.untyped_storage() for each in tensors):
            self.on_host.add(storage)
            if pinned:
                self.pinned.add(storage)

    def space_out(self, tensors: Iterable[torch.Tensor], *, keep_values: bool = True) -> None:
        """Move new tensors to memory of their own. Nothing else may view their storage yet."""
        moved: dict[Storage, Storage] = {}
        for tensor in filter(has_memory, tensors):
            old = tensor.untyped_storage()
            if not old.nbytes() or tensor.requires_grad or old.data_ptr() in DEVICE_ADDRESSES:
                continue
            if old not in moved:
                moved[old] = storage_of(spaced_bytes(old.nbytes()))
                if keep_values:
                    moved[old].copy_(old)
            tensor.set_(moved[old], tensor.storage_offset(), tensor.shape, tensor.stride())

    def add(self, tensor: torch.Tensor, origin: str = "", *, defined: bool = True) -> Allocation:
        self.forget_freed()
        storage, shape = tensor.untyped_storage(), "×".join(map(str, tensor.shape)) or "scalar"
        name = f"the {shape} {str(tensor.dtype).removeprefix('torch.')} tensor {origin}".strip()
        allocation = self._memory.add(storage.data_ptr(), storage.nbytes(), name, defined=defined)
        self._known[allocation] = weakref.ref(storage)
        return allocation

    def add_unwritten(self, tensors: list[torch.Tensor], origin: str) -> None:
        self.space_out(tensors, keep_values=False)
        for tensor in tensors:
            self.add(tensor, origin, defined=False)

    @contextlib.contextmanager
    def growing(self, tensor: torch.Tensor, origin: str) -> Iterator[None]:
        """For `resize_` and its like. Whatever memory the tensor gains is unwritten."""
        size, before = tensor.untyped_storage().nbytes(), self.find(tensor)
        yield
        if (gained := tensor.untyped_storage().nbytes() - size) > 0:
            self.space_out([tensor])
            allocation = self.add(tensor, origin)
            bytes_at(allocation.address + size, gained).fill(GARBAGE)
            allocation.set_states(allocation.address, size, before.undefined if before else None)
            unwritten = np.full(gained, NEVER_WRITTEN, np.uint8)
            allocation.set_states(allocation.address + size, gained, unwritten)

    def find(self, tensor: torch.Tensor) -> Allocation | None:
        self.forget_freed()
        return self._memory.find(tensor.data_ptr()) if tensor.numel() else None

    def allocation_of(self, tensor: torch.Tensor) -> Allocation | None:
        return self.find(tensor) or (self.add(tensor) if tensor.numel() else None)

    def watch_reads(self, tensors: Mapping[str, torch.Tensor]) -> dict[str, NDArray[np.bool_]]:
        """Stop watching others. Return the lines of each tensor that fills its allocation."""
        for earlier in self._watched.values():
            earlier.read_lines = None
        found = {
            name: allocation
            for name, tensor in tensors.items()
            if tensor.is_contiguous()
            and (allocation := self.find(tensor))
            and allocation.size == tensor.nbytes
        }
        self._watched = {each.address: each for each in found.values()}
        lines = {address: each.watch_reads() for address, each in self._watched.items()}
        return {name: lines[each.address] for name, each in found.items()}

    def note_reads(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors if self._watched else ():
            allocation = self._watched.get(tensor.untyped_storage().data_ptr())
            if (
                allocation
                and tensor.numel()
                and allocation.size == tensor.untyped_storage().nbytes()
            ):
                allocation.mark_read(*_pieces(tensor))

    def copy_states(self, to: torch.Tensor, source: torch.Tensor) -> None:
        """Make the same bytes of `to` count as unwritten as of `source`, which has its shape."""
        origin = self.find(source)
        if origin and origin.undefined is not None and (target := self.allocation_of(to)):
            if target.undefined is None:
                target.undefined = np.zeros(target.size, np.uint8)
            states_of(to, target)[...] = states_of(source, origin)
        elif target := self.find(to):
            mark_written(to, target)

    def forget_freed(self) -> list[Storage]:
        """Return the others. The garbage collector may free those at any moment, unless held."""
        alive = []
        for allocation, reference in list(self._known.items()):
            storage, place = reference(), (allocation.address, allocation.size)
            if storage is not None and (storage.data_ptr(), storage.nbytes()) == place:
                alive.append(storage)
            else:
                self._memory.remove(allocation)
                del self._known[allocation]
        return alive


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For hipsmith's own use of torch while a submission runs."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield


def has_memory(tensor: torch.Tensor) -> bool:
    """Whether it is a plain view of one storage."""
    is_special = tensor.is_meta or tensor.is_nested or tensor.is_quantized
    is_plain = tensor.layout == torch.strided and not is_special
    return is_plain and torch._C._has_storage(tensor) and not tensor._is_zerotensor()


def storage_of(array: NDArray[np.uint8]) -> Storage:
    return torch.from_numpy(array).untyped_storage()


def mark_written(tensor: torch.Tensor, allocation: Allocation) -> None:
    if allocation.undefined is not None:
        states_of(tensor, allocation).fill(DEFINED)


def states_of(tensor: torch.Tensor, allocation: Allocation) -> NDArray[np.uint8]:
    """A view of `allocation.undefined` in the tensor's shape, with one more axis for the bytes."""
    start, shape, strides = _layout(tensor, allocation)
    return np.ndarray(shape, np.uint8, allocation.undefined, start, strides)


def byte_offsets(tensor: torch.Tensor, allocation: Allocation) -> NDArray[np.intp] | slice:
    """Where each of a tensor's bytes lies in its allocation."""
    start, shape, strides = _layout(tensor, allocation)
    if tensor.is_contiguous():
        return slice(start, start + tensor.nbytes)
    steps = (np.arange(size) * stride for size, stride in zip(shape, strides, strict=True))
    return np.ravel(functools.reduce(np.add.outer, steps, np.array(start)))


def _pieces(tensor: torch.Tensor) -> tuple[NDArray[np.int64], int]:
    """The addresses and the size of the stretches that it covers, with no gap of a line in any."""
    starts, width = np.array([tensor.data_ptr()]), tensor.element_size()
    size = width
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if stride * width < size + LINE_BYTES:
            size += (count - 1) * stride * width
        else:
            starts = np.add.outer(starts, np.arange(count) * stride * width).ravel()
    return starts, size


def _layout(tensor: torch.Tensor, allocation: Allocation) -> tuple[int, list[int], list[int]]:
    """The start, shape and strides of a tensor's bytes within its allocation."""
    width = tensor.element_size()
    strides = [stride * width for stride in tensor.stride()]
    return tensor.data_ptr() - allocation.address, [*tensor.shape, width], [*strides, 1]
