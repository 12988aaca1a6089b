"""Runs an operation that is meant for the GPU with torch's CPU kernels, where the two differ."""

import re
from typing import Any

import torch

from hipsmith.errors import CannotJudgeError
from hipsmith.host.device.device import Device
from hipsmith.host.device.pages import DEVICE_ADDRESSES
from hipsmith.host.torch.operators import Operation
from hipsmith.target import GIB

_NO_MEMORY = re.compile(r"can't allocate memory: you tried to allocate (\d+) bytes")
_NAMES_A_BACK_END = re.compile(r"cpu|cuda|rocm|mkl|onednn|lapack", re.IGNORECASE)
_REFUSES_A_DTYPE = re.compile(
    r"unsupported (\w+ )?(d|scalar ?|data ?)?type|not implemented for '|low precision dtypes"
    r"|not (yet )?support.*\b(half|b?float(16|8))",
    re.IGNORECASE,
)
_WIDER_ON_A_GPU = re.compile(r"_scaled_(?:grouped_)?mm")  # only there in MX formats and blocks
_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm")
_SOFTMAX_GRADIENTS = ("_softmax_backward_data", "_log_softmax_backward_data")


def run_on_cpu(operation: Operation, device: Device) -> Any:
    """An error that names a back end is this one's own, and says nothing about the server."""
    layouts = [(each.storage_offset(), each.shape, each.stride()) for each in operation.mutated]
    try:
        return compute(operation)
    except (RuntimeError, ValueError) as error:
        message = str(error).partition("\n")[0]
        if "not resizable" in message and any(map(_is_spaced_out, operation.mutated)):
            for tensor, layout in zip(operation.mutated, layouts, strict=True):
                tensor.set_(tensor.untyped_storage().clone(), *layout)  # type: ignore[no-untyped-call]
            return operation.run()
        if wanted := _NO_MEMORY.search(message):
            size = f"{int(wanted[1]) / GIB:,.1f} GiB"
            if int(wanted[1]) > device.target.memory_bytes:
                raise torch.OutOfMemoryError(f"Out of memory. Tried to allocate {size}") from None
            device.invocation.abort(CannotJudgeError(f"this machine has no room for {size}"))
        is_its_own = isinstance(error, NotImplementedError) or _NAMES_A_BACK_END.search(message)
        if is_its_own or _WIDER_ON_A_GPU.match(operation.operator.name):
            device.invocation.unsupported(f"torch.{operation.operator.name} on a CPU ({message})")
        raise


def refused_dtype(error: RuntimeError) -> str | None:
    """The message, if it says that the CPU's build lacks a dtype, which a GPU's may have."""
    message = str(error).partition("\n")[0]
    return message if _REFUSES_A_DTYPE.search(message) else None


def compute(operation: Operation) -> Any:
    """With the forms that only a GPU has, which go straight between 16-bit floats and float32."""
    operator, arguments = operation.operator, operation.arguments
    if operation.mutated:
        return operation.run()
    if arguments.get("half_to_float") and arguments["self"].dtype == torch.float16:
        return operator.overload(arguments["self"].float(), arguments["dim"], False)
    if arguments.get("input_dtype") == torch.float16 and operator.name in _SOFTMAX_GRADIENTS:
        return operator.overload(*operation.args[:3], operation.args[0].dtype).half()
    if operator.name in _PRODUCTS and arguments.get("out_dtype") == torch.float32:
        first, second = (each.dtype for each in operation.tensors[-2:])
        if first == second and first in (torch.float16, torch.bfloat16, torch.float32):
            widened = [each.float() for each in operation.tensors]
            return getattr(torch, operator.name)(*widened, **operation.named)
    return operation.run()


def _is_spaced_out(tensor: torch.Tensor) -> bool:
    """Then its storage cannot grow as a GPU's can, until it has moved back to torch's memory."""
    return tensor.untyped_storage().data_ptr() in DEVICE_ADDRESSES
