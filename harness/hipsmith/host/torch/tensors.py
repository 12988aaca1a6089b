"""`cuda` tensors that live on the CPU, and a watch on what torch does with them."""

import functools
import pkgutil
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from hipsmith.errors import CannotJudgeError
from hipsmith.host.device.device import Device
from hipsmith.host.torch import placement
from hipsmith.host.torch.capture import Capture
from hipsmith.host.torch.operators import Operators
from hipsmith.host.torch.storages import Storage, Storages, mark_written, move
from hipsmith.host.torch.unwritten import Twins, Unwritten
from hipsmith.host.torch.work import transfer_of
from hipsmith.tensors import tensors_in

GPU = torch.device("cuda", 0)

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_REVEALING = {"data_ptr", "const_data_ptr", "untyped_storage", "storage"}
_TO_PYTHON = {"item", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
_SIZED_BY_VALUES = {"nonzero", "argwhere", "masked_select", "bincount", "unique"}
_WAITING = {"tolist", "cpu", *_TO_PYTHON, *_SIZED_BY_VALUES}
_NOT_WRITING = {
    *("as_strided_", "detach_", "requires_grad_", "resize_", "resize_as_", "set_"),
    *("squeeze_", "swapaxes_", "swapdims_", "t_", "transpose_", "unsqueeze_"),
}
_OPERATORS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_WRITING = {"__setitem__", "__ilshift__", "__irshift__", *(f"__i{name}__" for name in _OPERATORS)}
_NO_MEMORY = re.compile(r"can't allocate memory: you tried to allocate (\d+) bytes")
_ANSWERS = {"device": GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}


class CudaOnCpu(TorchFunctionMode):
    """Whatever asks for the GPU gets the CPU."""

    asked_for_gpu = False

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        self.asked_for_gpu |= name == "cuda"
        if name in ("cuda", "pin_memory"):
            return args[0]
        if name == "record_stream":
            return None
        named = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        if placement.is_gpu(named.get("device")):
            named["device"], self.asked_for_gpu = "cpu", True
        if name == "to" and len(args) > 1 and placement.is_gpu(args[1]):
            args, self.asked_for_gpu = (args[0], "cpu", *args[2:]), True
        return func(*args, **named)


class TrackedTensors(CudaOnCpu):
    """A submission's view of torch. It notes what torch allocates, writes and computes."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.storages = Storages(device.memory)
        self.unwritten = Unwritten(self.storages)
        self.default_is_gpu = False
        self._device = device
        self._capture = Capture(device, self.storages)
        self._stand_in: str | None = None  # the function that is running
        # A GPU's allocator leaves a freed temporary in place for the launches that were given it.
        self._revealed: set[Storage] = set()

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, named = _name_of(func), kwargs or {}
        if name == "type" and not self._stand_in:
            return self._legacy_type(*args, **named)
        if Operators.has(func):
            with Operators.called_from(self, self.storages.is_on_host):
                return func(*args, **named)
        if self._capture.is_active and not self._stand_in:
            return self._captured(func, name, args, named)
        return self._apply(func, name, args, named)

    def _legacy_type(self, tensor: torch.Tensor, dtype: Any = None, *_: Any, **__: Any) -> Any:
        """`Tensor.type`, whose types, such as `torch.cuda.FloatTensor`, also name a device."""
        if dtype is None:
            place = "torch." if self.storages.is_on_host(tensor) else "torch.cuda."
            return tensor.type().replace("torch.", place)
        kind = pkgutil.resolve_name(dtype) if isinstance(dtype, str) else dtype
        if kind is torch.Tensor:
            kind = torch.FloatTensor
        is_dtype = isinstance(kind, torch.dtype)
        to = (kind,) if is_dtype else ("cuda" if kind.is_cuda else "cpu", kind.dtype)
        return self.__torch_function__(torch.Tensor.to, (), (tensor, *to))

    def _apply(self, func: Any, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if args and isinstance(args[0], torch.Tensor) and not self._stand_in:
            if name in _ANSWERS and not self.storages.is_on_host(args[0]):
                return _ANSWERS[name]
            if name == "is_pinned":
                return self.storages.is_pinned(args[0])
            self._note_use("masked_select" if _is_masking(name, args) else name, args[0])
            if name == "resize_":
                _make_room(args[0], func, args)
        if not self._stand_in:
            self._check(name, args, named)
        targets = _written_by(name, args, named)
        twins = self._run_twins(func, name, args, named) if targets else None
        try:
            result = super().__torch_function__(func, (), args, named)
        except NotImplementedError as error:
            self._device.invocation.unsupported(
                f"torch.{name} on a CPU ({str(error).splitlines()[0]})"
            )
        except RuntimeError as error:
            self._check_memory(error)
            raise
        if targets:
            self._note_writes(name, list(tensors_in(args)), targets)
        elif not self._stand_in and next(tensors_in(result), None) is not None:
            result = self._note_result(name, args, named, result)
            if targets := _new_tensors(result, list(tensors_in([args, named]))):
                twins = self._run_twins(func, name, args, named)
        elif name == "tolist" or name in _TO_PYTHON:
            self._note_host_read(name, args)
        if twins:
            origin = f"from torch.{name.strip('_')} on line {self._device.invocation.line()}"
            self.unwritten.mark(targets, twins, origin)
        return result

    def _run_twins(
        self, func: Any, name: str, args: tuple[Any, ...], named: dict[str, Any]
    ) -> Twins | None:
        def operation(args: tuple[Any, ...], named: dict[str, Any]) -> list[torch.Tensor]:
            result = CudaOnCpu.__torch_function__(self, func, (), args, named)
            return _written_by(name, args, named) or list(tensors_in(result))

        return None if self._stand_in else self.unwritten.run_twins(name, operation, (args, named))

    def _note_host_read(self, name: str, args: tuple[Any, ...]) -> None:
        # A list may still be sliced, so only a single value counts as used.
        if not self._stand_in and self.unwritten.read_by_host(args) and name in _TO_PYTHON:
            self._device.invocation.garbage_reads.append(self._device.invocation.line())

    def _captured(self, func: Any, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        again = functools.partial(func, *args, **named)
        if not all(map(self.storages.is_on_host, _written_by(name, args, named))):
            self._capture.defer(again)
            return None if name == "__setitem__" else named.get("out", args[0] if args else None)
        result = self._capture.trial(lambda: self._apply(func, name, args, named))
        made = _new_tensors(result, list(tensors_in([args, named])))
        if not all(map(self.storages.is_on_host, made)):
            if name in _UNINITIALISED:
                self._capture.keep(made)
            else:
                self._capture.recompute(again, result, made)
        return result

    def stand_in(self, work: str, function: Callable[[], Any], arguments: Any) -> Any:
        """Call a function of a stand-in, and put all that torch does meanwhile down to it."""
        if self._stand_in:
            return function()
        call = functools.partial(self._call_stand_in, work, function, arguments)
        if not self._capture.is_active:
            return call()
        result = self._capture.trial(call)
        with torch._C.DisableTorchFunction():
            self._capture.recompute(call, result, _new_tensors(result, list(tensors_in(arguments))))
        return result

    def _call_stand_in(self, work: str, function: Callable[[], Any], arguments: Any) -> Any:
        with torch._C.DisableTorchFunction():
            sources = list(tensors_in(arguments))
            on_host = self._device.has_own_memory and bool(
                placement.source_is_host("", (sources,), {}, self.storages.is_on_host)
            )
            self._check("", (sources,), {})
        self._stand_in = work
        try:
            result = function()
        finally:
            self._stand_in = None
        with torch._C.DisableTorchFunction():
            made = _new_tensors(result, sources)
            if on_host:
                self.storages.on_host.update(each.untyped_storage() for each in made)
            elif made:
                self.storages.space_out(made)
                self._device.invocation.did_outside(work)
        return result

    def put_on_host(self, tensor: torch.Tensor) -> torch.Tensor:
        if not self._stand_in:
            with torch._C.DisableTorchFunction():
                self.storages.on_host.add(tensor.untyped_storage())
        return tensor

    def end_call(self) -> None:
        self._revealed.clear()
        self._device.cpu_tensors.clear()

    def _check(self, name: str, args: tuple[Any, ...], named: dict[str, Any]) -> None:
        placement.require_device(placement.requested_device(name, args, named))
        if self._device.has_own_memory:
            placement.check_operands(name, args, named, self.storages.is_on_host)
            if "generator" in named or "pin_memory" in named:
                placement.check_options(named, to_host=self._route(name, args, named)[1])

    def _check_memory(self, error: RuntimeError) -> None:
        if wanted := _NO_MEMORY.search(str(error)):
            size = f"{int(wanted[1]) / 2**30:,.1f} GiB"
            if int(wanted[1]) > self._device.target.memory_bytes:
                raise torch.OutOfMemoryError(f"Out of memory. Tried to allocate {size}") from None
            self._device.invocation.abort(CannotJudgeError(f"this machine has no room for {size}"))

    def _note_use(self, name: str, tensor: torch.Tensor) -> None:
        if self.storages.is_pinned(tensor):
            if name in _REVEALING:
                self.storages.allocation_of(tensor)
        elif self.storages.is_on_host(tensor):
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
            self._device.invocation.did_outside(work)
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
        if transfer and not transfer.written_bytes:
            return  # torch launches nothing for an empty tensor
        self._device.invocation.did_outside(work, transfer)
        if transfer and crosses_pcie:
            self._device.synchronize()

    def _note_result(self, name: str, args: tuple[Any, ...], named: Any, result: Any) -> Any:
        sources = list(tensors_in([args, named]))
        from_host, to_host = self._route(name, args, named)
        made = _new_tensors(result, sources)
        is_pinned = name == "pin_memory" or bool(named.get("pin_memory"))
        if (to_host != from_host or is_pinned) and not made and isinstance(result, torch.Tensor):
            made = [result := result.clone()]  # it moves between the two memories
        if to_host:
            self.storages.on_host.update(each.untyped_storage() for each in made)
            self.storages.pinned.update(each.untyped_storage() for each in made if is_pinned)
            if made and name in ("cpu", "to"):
                self._note_work(f"torch.{name}", sources[:1], made)
        elif made and name in _UNINITIALISED:
            self.storages.space_out(made, keep_values=False)
            origin = f"from torch.{name} on line {self._device.invocation.line()}"
            self.storages.add(result, origin, defined=False)
        elif made:
            self.storages.space_out(made)
            self._note_work(f"torch.{name.strip('_')}", sources, made)
        return result

    def _route(self, name: str, args: tuple[Any, ...], named: Any) -> tuple[bool, bool]:
        """Whether an operation's operands are on the host, and whether its result is."""
        from_host = placement.source_is_host(name, args, named, self.storages.is_on_host)
        if from_host is None:
            from_host = not self.default_is_gpu
        target = placement.requested_device(name, args, named)
        if isinstance(target, torch.Tensor):
            return from_host, self.storages.is_on_host(target)
        return from_host, from_host if target is None else not placement.is_gpu(target)


def _name_of(function: Callable[..., Any]) -> str:
    name: str = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):  # a property
        return str(getattr(getattr(function, "__self__", None), "__name__", name))
    return name.partition(".")[0]  # an operator's overload


def _is_masking(name: str, args: tuple[Any, ...]) -> bool:
    """Whether this is `tensor[mask]`."""
    return name == "__getitem__" and any(each.dtype == torch.bool for each in tensors_in(args[1]))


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
