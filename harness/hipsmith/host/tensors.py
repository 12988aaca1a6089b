"""`cuda` tensors that live on the CPU, and a watch on what torch does with them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from hipsmith.host.device import Device
from hipsmith.host.storages import Storage, Storages, mark_written, move
from hipsmith.host.torch_work import transfer_of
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
    """A submission's view of torch. It notes what torch allocates, writes and computes."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.storages = Storages(device.memory)
        self.default_is_gpu = False
        self._device = device
        self._stand_in: str | None = None  # the function that is running
        # A GPU's allocator leaves a freed temporary in place for the launches that were given it.
        self._revealed: set[Storage] = set()

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, named = _name_of(func), kwargs or {}
        if args and isinstance(args[0], torch.Tensor) and not self._stand_in:
            if name in _ANSWERS and not self.storages.is_on_host(args[0]):
                return _ANSWERS[name]
            self._note_use(name, args[0])
            if name == "resize_":
                _make_room(args[0], func, args)
        try:
            result = super().__torch_function__(func, types, args, named)
        except NotImplementedError as error:
            self._device.activity.lack(f"torch.{name} on a CPU ({str(error).splitlines()[0]})")
        if targets := _written_by(name, args, named):
            self._note_writes(name, list(tensors_in(args)), targets)
        elif not self._stand_in and next(tensors_in(result), None) is not None:
            return self._note_result(name, args, named, result)
        return result

    def stand_in(self, work: str, function: Callable[[], Any], arguments: Any) -> Any:
        """Call a function of a stand-in, and put all that torch does meanwhile down to it."""
        if self._stand_in:
            return function()
        self._stand_in = work
        try:
            result = function()
        finally:
            self._stand_in = None
        with torch._C.DisableTorchFunction():
            if made := _new_tensors(result, list(tensors_in(arguments))):
                self.storages.space_out(made)
                self._device.activity.did_outside(work)
        return result

    def end_call(self) -> None:
        self._revealed.clear()
        self._device.cpu_tensors.clear()

    def _note_use(self, name: str, tensor: torch.Tensor) -> None:
        if self.storages.is_on_host(tensor):
            if name == "data_ptr":
                start = (storage := tensor.untyped_storage()).data_ptr()
                self._device.cpu_tensors.append(range(start, start + storage.nbytes()))
        elif name in _REVEALING:
            self._revealed.add(tensor.untyped_storage())
            self.storages.allocation_of(tensor)
        elif name in _WAITING:
            self._device.synchronize()

    def _note_writes(
        self, name: str, sources: list[torch.Tensor], targets: list[torch.Tensor]
    ) -> None:
        work = self._stand_in or f"torch.{name.strip('_') if name[:2] == '__' else name}"
        on_device = [each for each in targets if not self.storages.is_on_host(each)]
        if self._stand_in and on_device:
            self._device.activity.did_outside(work)
        elif not self._stand_in:
            self._note_work(work, sources, targets)
        for tensor in on_device:
            if allocation := self.storages.find(tensor):
                self._device.written(allocation, work)
                mark_written(tensor, allocation)

    def _note_work(
        self, work: str, sources: list[torch.Tensor], targets: list[torch.Tensor]
    ) -> None:
        """A CPU scalar travels as a kernel's argument. Any other CPU tensor takes a copy."""
        tensors = [each for each in sources if each.dim() or not self.storages.is_on_host(each)]
        on_host = [self.storages.is_on_host(each) for each in (*tensors, *targets)]
        if all(on_host):
            return
        name = work.removeprefix("torch.")
        crosses_pcie = any(on_host) or name in ("tensor", "as_tensor")
        transfer = transfer_of(name, tensors, targets, crosses_pcie=crosses_pcie)
        self._device.activity.did_outside(work, transfer)
        if transfer and crosses_pcie:
            self._device.synchronize()

    def _note_result(self, name: str, args: tuple[Any, ...], named: Any, result: Any) -> Any:
        sources = list(tensors_in([args, named]))
        from_host = (
            all(map(self.storages.is_on_host, sources)) if sources else not self.default_is_gpu
        )
        to_host = self._destination_is_host(name, args, named, from_host)
        made = _new_tensors(result, sources)
        if to_host != from_host and not made and isinstance(result, torch.Tensor):
            made = [result := result.clone()]  # it moves between the two memories
        if to_host:
            self.storages.on_host.update(each.untyped_storage() for each in made)
            if made and name in ("cpu", "to"):
                self._note_work(f"torch.{name}", sources[:1], made)
        elif made and name in _UNINITIALISED:
            self.storages.space_out(made, keep_values=False)
            origin = f"from torch.{name} on line {self._device.activity.line()}"
            self.storages.add(result, origin, defined=False)
        elif made:
            self.storages.space_out(made)
            self._note_work(f"torch.{name.strip('_')}", sources, made)
        return result

    def _destination_is_host(
        self, name: str, args: tuple[Any, ...], named: Any, from_host: bool
    ) -> bool:
        # A GPU can reach pinned memory.
        if name in ("cuda", "pin_memory") or named.get("pin_memory"):
            return False
        target = named.get("device", args[1] if name == "to" and len(args) > 1 else None)
        if isinstance(target, torch.Tensor):
            return self.storages.is_on_host(target)
        if isinstance(target, str | int | torch.device):
            return not _is_gpu(target)
        return name == "cpu" or from_host


def _name_of(function: Callable[..., Any]) -> str:
    name: str = getattr(function, "__name__", "")
    if name == "__get__":  # a property
        return str(getattr(getattr(function, "__self__", None), "__name__", name))
    return name.partition(".")[0]  # an operator's overload


def _is_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device.type == "cuda"
    return type(device) is int or (isinstance(device, str) and device.startswith("cuda"))


def _new_tensors(result: Any, sources: list[torch.Tensor]) -> list[torch.Tensor]:
    """Those of a result that are no views of what it was made from."""
    given = {each.untyped_storage() for each in sources if each.layout == torch.strided}
    dense = (each for each in tensors_in(result) if each.layout == torch.strided)
    return [each for each in dense if not each.is_meta and each.untyped_storage() not in given]


def _make_room(tensor: torch.Tensor, func: Any, args: tuple[Any, ...]) -> None:
    """Spaced memory cannot grow, so a tensor that `resize_` outgrows it moves to torch's own."""
    storage, probe = tensor.untyped_storage(), torch.empty(0, dtype=tensor.dtype, device="meta")
    if func(probe, *args[1:]).nbytes + tensor.storage_offset() * tensor.itemsize > storage.nbytes():
        move(
            tensor,
            torch.empty(storage.nbytes(), dtype=torch.uint8).untyped_storage().copy_(storage),
        )


def _written_by(name: str, args: tuple[Any, ...], named: dict[str, Any]) -> list[torch.Tensor]:
    if named.get("out") is not None:
        return list(tensors_in(named["out"]))
    in_place = name.endswith("_") and not name.endswith("__") and name not in _NOT_WRITING
    if name == "__setitem__":
        part = args[0][args[1]]  # a copy if the index is a tensor; then any part may be meant
        return [args[0] if _new_tensors(part, [args[0]]) else part]
    if in_place or name in _WRITING or named.get("inplace"):
        return list(tensors_in(args[0] if args else named))
    return []
