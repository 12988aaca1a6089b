"""`cuda` tensors that live on the CPU, as a submission's Python sees them.

Devices are named, and addresses taken, before torch's dispatcher is reached. So that much is
watched here, and all else there.
"""

import contextlib
import functools
import pkgutil
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._device import _device_constructors
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

from hipsmith.host.device.device import Device
from hipsmith.host.sandbox.callers import is_submissions_call
from hipsmith.host.sandbox.patches import Patches, Scope
from hipsmith.host.torch import placement
from hipsmith.host.torch.cpu_kernels import refused_dtype
from hipsmith.host.torch.cuda_on_cpu import ANSWERS, call_on, name_of, requested_device
from hipsmith.host.torch.dispatcher import Dispatcher, PythonCall
from hipsmith.host.torch.operators import new_tensors
from hipsmith.host.torch.storages import Storage, Storages, has_memory, unwatched
from hipsmith.tensors import tensors_in

_ADDRESSES = {"data_ptr", "const_data_ptr", "untyped_storage", "storage"}
_VALUES = {"tolist", "numpy", "__array__", "__repr__", "__format__"}
_ONLY_ON_HOST = {
    "numpy": "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first",
    "__array__": "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first",
    "apply_": "apply_ is only implemented on CPU tensors",
    "map_": "map_ is only implemented on CPU tensors",
}


class TrackedTensors(TorchFunctionMode):
    """A submission's view of torch, in which each tensor is either on the GPU or on the host."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.storages = Storages(device.memory)
        device.forget_freed = self.storages.forget_freed
        self._default_is_gpu = False
        self._device, self._dispatcher = device, Dispatcher(device, self.storages)
        self.unwritten = self._dispatcher.unwritten
        # A GPU's allocator leaves a freed temporary in place for the launches that were given it.
        self._revealed: set[Storage] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Also for code that torch calls back, as it suspends the watch that it came by."""
        with contextlib.ExitStack() as stack:
            if self not in _get_current_function_mode_stack():  # type: ignore[no-untyped-call]
                stack.enter_context(self)
            if self._dispatcher not in _get_current_dispatch_mode_stack():
                stack.enter_context(self._dispatcher)
            yield

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, named = name_of(func), kwargs or {}
        if self._dispatcher.stand_in:
            return call_on("cpu", func, args, named)
        if args and isinstance(args[0], torch.Tensor):
            if name in ANSWERS and not (args[0].is_meta or self.storages.is_on_host(args[0])):
                return ANSWERS[name]
            if name == "is_pinned":
                return self.storages.is_pinned(args[0])
            if name == "type":
                return self._legacy_type(*args, **named)
            self._note_use(name, args[0], named)
        call = self._describe(func, name, args, named)
        outer, self._dispatcher.call = self._dispatcher.call, call
        try:
            result = call_on("cpu", func, args, named)
            if self._is_misplaced(result, call):  # torch saw no reason to copy from CPU to CPU
                return torch.ops.aten._to_copy(result, non_blocking=_is_non_blocking(args, named))
            return result
        except RuntimeError as error:  # a composite operator may refuse before it dispatches
            if not call.from_host and (message := refused_dtype(error)):
                self._device.invocation.unsupported(f"torch.{name} on a CPU ({message})")
            raise
        finally:
            self._dispatcher.call = outer

    def stand_in(self, work: str, function: Callable[[], Any], arguments: Any) -> Any:
        """Call a function of a stand-in, and put all that torch does meanwhile down to it."""
        if self._dispatcher.stand_in:
            return function()
        with unwatched():
            sources = list(filter(has_memory, tensors_in(arguments)))

        def call() -> Any:
            return self._call_stand_in(work, function, sources)

        capture = self._dispatcher.capture
        return capture.add_call(call, call, sources) if capture.is_active else call()

    def patch(self, patches: Patches) -> None:
        """Close the ways around both watches."""

        def watched(function: Any, *args: Any, **named: Any) -> Any:
            with self.watching():
                return function(*args, **named)

        def register(
            impl: Any, library: Any, op_name: Any, fn: Any, *more: Any, **named: Any
        ) -> Any:
            is_torchs = library.ns in ("aten", "prims") or fn is torch.library.fallthrough_kernel
            kernel = fn if is_torchs else functools.partial(watched, fn)
            return impl(library, op_name, kernel, *more, **named)

        def hook(initialise: Any, hooks: Any, pack_hook: Any, unpack_hook: Any) -> None:
            initialise(hooks, *(functools.partial(watched, it) for it in (pack_hook, unpack_hook)))

        def trace(function: Any, *args: Any, **named: Any) -> Any:
            with torch._C._DisableTorchDispatch():  # which the tracer cannot work under
                return function(*args, **named)

        def set_default_device(device: Any) -> None:
            self._default_is_gpu = placement.is_gpu(device)

        def resize_storage(*_: Any) -> None:
            self._device.invocation.unsupported("resizing a storage")

        def place_of(storage: Storage) -> torch.device:
            """Torch's own code goes on treating every storage as the CPU's."""
            place: torch.device = torch._C.StorageBase.device.__get__(storage)  # type: ignore[attr-defined]
            is_told = place.type == "cpu" and is_submissions_call(lambda file: file == __file__)
            return placement.GPU if is_told and storage not in self.storages.on_host else place

        is_cuda = property(lambda storage: place_of(storage).type == "cuda")
        patches.wrap(torch.autograd, "_engine_run_backward", watched, Scope.SUBMISSION)
        patches.wrap(torch.autograd.graph.saved_tensors_hooks, "__init__", hook, Scope.SUBMISSION)
        patches.wrap(torch.library.Library, "impl", register, Scope.SUBMISSION)
        patches.wrap(torch.jit, "trace", trace, Scope.SUBMISSION)
        patches.wrap(torch, "frombuffer", self._made_on_host, Scope.SUBMISSION)
        patches.set(torch.UntypedStorage, Scope.SUBMISSION, resize_=resize_storage)
        patches.set(Storage, Scope.SUBMISSION, device=property(place_of), is_cuda=is_cuda)
        patches.set(torch, Scope.TASK, set_default_device=lambda _: None)
        patches.set(torch, Scope.SUBMISSION, set_default_device=set_default_device)

    def end_call(self) -> None:
        self._revealed.clear()
        self._device.cpu_tensors.clear()
        self._device.async_copies.finish()

    def _made_on_host(self, make: Callable[..., torch.Tensor], *args: Any, **named: Any) -> Any:
        with unwatched():
            tensor = make(*args, **named)
            self.storages.put_on_host([] if self._dispatcher.stand_in else [tensor])
        return tensor

    def _describe(
        self, func: Any, name: str, args: tuple[Any, ...], named: dict[str, Any]
    ) -> PythonCall:
        is_on_host = self.storages.is_on_host
        requested = requested_device(name, args, named)
        placement.require_device(requested)
        to_host = None
        if isinstance(requested, torch.Tensor):
            to_host = is_on_host(requested)
        elif requested is not None:
            to_host = not placement.is_gpu(requested)
        elif func in _device_constructors() and (self._default_is_gpu or not _converts(name, args)):
            to_host = not self._default_is_gpu
        operands_on_host = all(map(is_on_host, tensors_in([args, named])))
        from_host = operands_on_host if to_host is None else to_host
        if self._device.has_own_memory:
            placement.check_options(named, on_host=from_host)
        is_download = bool(to_host) and not operands_on_host and _is_non_blocking(args, named)
        if name == "pin_memory":
            return PythonCall(name, from_host=True, to_host=True, pinned=True)
        return PythonCall(name, from_host, to_host, is_download or bool(named.get("pin_memory")))

    def _is_misplaced(self, result: Any, call: PythonCall) -> bool:
        if call.to_host is None or not isinstance(result, torch.Tensor) or result.is_meta:
            return False
        is_unpinned = call.pinned and not self.storages.is_pinned(result)
        return is_unpinned or self.storages.is_on_host(result) != call.to_host

    def _note_use(self, name: str, tensor: torch.Tensor, named: dict[str, Any]) -> None:
        """Of the few methods that reach a tensor's memory past the dispatcher."""
        storages, device = self.storages, self._device
        if storages.is_on_host(tensor):
            if name in _VALUES and name != "numpy":  # an array is only another view
                self._dispatcher.note_host_access(tensor, writes=False)
            elif name in _ADDRESSES and storages.is_pinned(tensor):
                device.pinned.update(filter(None, [storages.allocation_of(tensor)]))
            elif name == "data_ptr":
                start = (storage := tensor.untyped_storage()).data_ptr()
                device.cpu_tensors.append(range(start, start + storage.nbytes()))
        elif name in _ONLY_ON_HOST and device.has_own_memory and not named.get("force"):
            raise TypeError(_ONLY_ON_HOST[name])
        elif name == "pin_memory" and device.has_own_memory:
            raise RuntimeError("cannot pin a cuda tensor: only dense CPU tensors can be pinned")
        elif name in _ADDRESSES and has_memory(tensor):
            self._revealed.add(tensor.untyped_storage())
            storages.allocation_of(tensor)
        elif name in _VALUES and has_memory(tensor):
            self._dispatcher.capture.synchronize(is_for_host=True)
            self.unwritten.read_by_host([tensor])  # no fault yet, since a list may still be sliced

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

    def _call_stand_in(
        self, work: str, function: Callable[[], Any], sources: list[torch.Tensor]
    ) -> Any:
        with unwatched():
            arrays = [each for each in sources if each.dim()] or sources
            places = set(
                map(self.storages.is_on_host, arrays if self._device.has_own_memory else ())
            )
        if len(places) > 1:
            raise RuntimeError(placement.TWO_DEVICES)
        self._dispatcher.stand_in = work
        try:
            with self._device.async_copies.arrived():
                result = function()
        finally:
            self._dispatcher.stand_in = None
        with unwatched():
            made = new_tensors(result, sources)
            if places == {True}:
                self.storages.put_on_host(made)
            elif made:
                self.storages.space_out(made)
                self._device.invocation.did_outside(work)
        return result


def _converts(name: str, args: tuple[Any, ...]) -> bool:
    """As `torch.as_tensor(tensor)` does, which leaves it where it is."""
    return name.endswith(("tensor", "asarray")) and bool(args) and torch.is_tensor(args[0])


def _is_non_blocking(args: tuple[Any, ...], named: dict[str, Any]) -> bool:
    return bool(named.get("non_blocking", next((it for it in args if type(it) is bool), False)))
