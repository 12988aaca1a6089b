"""Sends the calls of torch that name the GPU to the CPU. That is all that a task's code needs."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from hipsmith.host.torch import placement

ANSWERS = {"device": placement.GPU, "is_cuda": True, "is_cpu": False, "get_device": 0}


class CudaOnCpu(TorchFunctionMode):
    asked_for_gpu = False

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, named = name_of(func), kwargs or {}
        self.asked_for_gpu |= placement.is_gpu(requested_device(name, args, named))
        is_operator = isinstance(func, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
        with _CudaKernelsFirst() if is_operator else contextlib.nullcontext():  # type: ignore[no-untyped-call]
            return call_on("cpu", func, args, named)


class _CudaKernelsFirst(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """For an operator that a task defines with `torch.library`."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        cuda = torch._C.DispatchKey.CUDA
        if func.namespace != "aten" and func.has_kernel_for_dispatch_key(cuda):
            return func.redispatch(torch._C.DispatchKeySet(cuda), *args, **kwargs or {})
        return func(*args, **kwargs or {})


def name_of(function: Callable[..., Any]) -> str:
    name: str = getattr(function, "__name__", "")
    if name in ("__get__", "__set__"):  # a property
        return str(getattr(getattr(function, "__self__", None), "__name__", name))
    return name.partition(".")[0]  # an operator's overload


def call_on(device: str, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """Call a function of torch's with `device` wherever it names the GPU."""
    name = name_of(function)
    if name == "cuda":
        return args[0].to(device)
    if name in ("pin_memory", "record_stream"):
        return args[0] if name == "pin_memory" else None
    named = {key: value for key, value in named.items() if key != "pin_memory"}
    if placement.is_gpu(named.get("device")):
        named["device"] = device
    if name == "to" and len(args) > 1 and placement.is_gpu(args[1]):
        args = (args[0], device, *args[2:])
    return function(*args, **named)


def requested_device(name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """The device, or the tensor, that a call names as the place of its result."""
    if named.get("device") is not None:
        return named["device"]
    if name in ("new", "new_tensor", "__deepcopy__"):
        return args[0]
    given = args[1] if name in ("to", "type_as", "cuda") and len(args) > 1 else None
    if isinstance(given, str | int | torch.device | torch.Tensor):
        return given
    return name if name in ("cpu", "cuda") else None
