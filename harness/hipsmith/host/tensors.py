"""`cuda` tensors that live on the CPU, and the emulator's knowledge of their memory."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.overrides import TorchFunctionMode

from hipsmith.emulator import Allocation
from hipsmith.host.device import Device
from hipsmith.tensors import tensors_in

GPU = torch.device("cuda", 0)

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_REVEALING = {"data_ptr", "const_data_ptr", "untyped_storage", "storage"}
_WAITING = {"item", "tolist", "cpu", "__bool__", "__int__", "__float__"}
_NOT_WRITING = {
    *("as_strided_", "detach_", "requires_grad_", "resize_", "resize_as_", "set_"),
    *("squeeze_", "swapaxes_", "swapdims_", "t_", "transpose_", "unsqueeze_"),
}
_OPERATORS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_WRITING = {"__setitem__", "__ilshift__", "__irshift__", *(f"__i{name}__" for name in _OPERATORS)}
_ANSWERS = {"device": GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}


def byte_offsets(tensor: torch.Tensor, allocation: Allocation) -> NDArray[np.intp]:
    """Where each of a tensor's bytes lies in its allocation."""
    start, shape, strides = _layout(tensor, allocation)
    steps = (np.arange(size) * stride for size, stride in zip(shape, strides, strict=True))
    return np.ravel(functools.reduce(np.add.outer, steps, np.array(start)))


class CudaOnCpu(TorchFunctionMode):
    """Whatever asks for the GPU gets the CPU."""

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("cuda", "pin_memory"):
            return args[0]
        if name == "record_stream":
            return None
        named = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        if _is_gpu(named.get("device")):
            named["device"] = "cpu"
        if name == "to" and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], "cpu", *args[2:])
        return func(*args, **named)


class TrackedTensors(CudaOnCpu):
    """A submission's view of torch. It tells the device what torch allocates, writes and computes.

    A tensor counts as on the GPU unless the submission itself put it on the CPU. Its memory
    becomes an allocation once its address is asked for, since only then can a kernel reach it.
    """

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.default_is_gpu = False
        self._device = device
        self._inside: str | None = None
        self._on_host: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._known: dict[Allocation, weakref.ref[torch.UntypedStorage]] = {}
        # A GPU's allocator leaves a freed temporary in place for the launches that were given it.
        self._revealed: set[torch.UntypedStorage] = set()

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, named = _name_of(func), kwargs or {}
        is_on_gpu = args and isinstance(args[0], torch.Tensor) and not self._is_on_host(args[0])
        if name in _ANSWERS and is_on_gpu and not self._inside:
            return _ANSWERS[name]
        if name in _WAITING and is_on_gpu and not self._inside:
            self._device.synchronize()
        if name in _REVEALING and is_on_gpu:
            self._revealed.add(args[0].untyped_storage())
            self.allocation_of(args[0])
        elif name == "data_ptr" and args[0].layout == torch.strided:
            start = (storage := args[0].untyped_storage()).data_ptr()
            self._device.cpu_tensors.append(range(start, start + storage.nbytes()))
        try:
            result = super().__torch_function__(func, types, args, named)
        except NotImplementedError as error:
            self._device.activity.lack(f"torch.{name} on a CPU ({str(error).splitlines()[0]})")
        if self._inside and isinstance(result, torch.Tensor):
            self._device.activity.did_outside(self._inside)
        if targets := _written_by(name, args, named):
            self._note_writes(name, targets)
        elif not self._inside and next(tensors_in(result), None) is not None:
            return self._note_result(name, args, named, result)
        return result

    @contextlib.contextmanager
    def standing_in(self, work: str) -> Iterator[None]:
        """Put what torch does meanwhile down to one function of a stand-in."""
        outer, self._inside = self._inside, self._inside or work
        try:
            yield
        finally:
            self._inside = outer

    def name_inputs(self, inputs: Any, name: str, *, read_only: bool) -> None:
        for tensor in tensors_in(inputs):
            if allocation := self.allocation_of(tensor):
                allocation.name, allocation.read_only = name, read_only

    def allocation_of(self, tensor: torch.Tensor) -> Allocation | None:
        self.forget_freed()
        storage = tensor.untyped_storage()
        if storage.nbytes() == 0:
            return None
        known = self._device.memory.find(storage.data_ptr())
        return known or self._add(tensor, _describe(tensor), defined=True)

    def forget_freed(self) -> None:
        for allocation, reference in list(self._known.items()):
            storage = reference()
            place = None if storage is None else (storage.data_ptr(), storage.nbytes())
            if place != (allocation.address, allocation.size):
                self._device.memory.remove(allocation)
                del self._known[allocation]

    def end_call(self) -> None:
        self._revealed.clear()
        self._device.cpu_tensors.clear()

    def _add(self, tensor: torch.Tensor, name: str, *, defined: bool) -> Allocation:
        storage = tensor.untyped_storage()
        allocation = self._device.memory.add(
            storage.data_ptr(), storage.nbytes(), name, defined=defined
        )
        self._known[allocation] = weakref.ref(storage)
        return allocation

    def _is_on_host(self, tensor: torch.Tensor) -> bool:
        return tensor.layout != torch.strided or tensor.untyped_storage() in self._on_host

    def _note_writes(self, name: str, targets: list[torch.Tensor]) -> None:
        self.forget_freed()
        for tensor in targets:
            if self._is_on_host(tensor) or tensor.numel() == 0:
                continue
            work = self._inside or f"torch.{name.strip('_') if name[:2] == '__' else name}"
            self._device.activity.did_outside(work)
            if allocation := self._device.memory.find(tensor.data_ptr()):
                self._device.written(allocation, work)
                if allocation.undefined is not None:
                    start, shape, strides = _layout(tensor, allocation)
                    np.ndarray(shape, np.uint8, allocation.undefined, start, strides).fill(0)

    def _note_result(self, name: str, args: tuple[Any, ...], named: Any, result: Any) -> Any:
        sources = list(tensors_in([args, named]))
        from_host = all(map(self._is_on_host, sources)) and bool(sources or not self.default_is_gpu)
        to_host = self._destination_is_host(name, args, named, from_host)
        given = {each.untyped_storage() for each in sources if each.layout == torch.strided}
        if to_host != from_host and _is_view(result, given):
            result = result.clone()  # it moves between the two memories
        for tensor in tensors_in(result):
            if tensor.layout != torch.strided or tensor.is_meta or _is_view(tensor, given):
                continue
            if to_host:
                self._on_host.add(tensor.untyped_storage())
            elif name in _UNINITIALISED:
                self.forget_freed()
                line = self._device.activity.line()
                self._add(
                    tensor, f"{_describe(tensor)} from torch.{name} on line {line}", defined=False
                )
            else:
                self._device.activity.did_outside(f"torch.{name.strip('_')}")
        return result

    def _destination_is_host(
        self, name: str, args: tuple[Any, ...], named: Any, from_host: bool
    ) -> bool:
        # A GPU can reach pinned memory.
        if name in ("cuda", "pin_memory") or named.get("pin_memory"):
            return False
        target = named.get("device", args[1] if name == "to" and len(args) > 1 else None)
        if isinstance(target, torch.Tensor):
            return self._is_on_host(target)
        if isinstance(target, str | int | torch.device):
            return not _is_gpu(target)
        return name == "cpu" or from_host


def _layout(tensor: torch.Tensor, allocation: Allocation) -> tuple[int, list[int], list[int]]:
    """The start, shape and strides of a tensor's bytes within its allocation."""
    width = tensor.element_size()
    strides = [stride * width for stride in tensor.stride()]
    return tensor.data_ptr() - allocation.address, [*tensor.shape, width], [*strides, 1]


def _name_of(function: Callable[..., Any]) -> str:
    name: str = getattr(function, "__name__", "")
    if name == "__get__":  # a property
        return str(getattr(getattr(function, "__self__", None), "__name__", name))
    return name.partition(".")[0]  # an operator's overload


def _is_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device.type == "cuda"
    return type(device) is int or (isinstance(device, str) and device.startswith("cuda"))


def _is_view(tensor: object, storages: set[torch.UntypedStorage]) -> bool:
    return isinstance(tensor, torch.Tensor) and tensor.untyped_storage() in storages


def _written_by(name: str, args: tuple[Any, ...], named: dict[str, Any]) -> list[torch.Tensor]:
    if named.get("out") is not None:
        return list(tensors_in(named["out"]))
    in_place = name.endswith("_") and not name.endswith("__") and name not in _NOT_WRITING
    if name == "__setitem__":
        part = args[0][args[1]]  # a copy if the index is a tensor; then any part may be meant
        return [part if _is_view(part, {args[0].untyped_storage()}) else args[0]]
    if in_place or name in _WRITING or named.get("inplace"):
        return list(tensors_in(args[0] if args else named))
    return []


def _describe(tensor: torch.Tensor) -> str:
    shape = "×".join(map(str, tensor.shape)) or "scalar"
    return f"the {shape} {str(tensor.dtype).removeprefix('torch.')} tensor"
