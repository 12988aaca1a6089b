"""torch's rules about devices: which operands it refuses on a GPU.

Every tensor is really on the CPU here, so torch itself enforces none of them.
tests/host/device_rules.py lists the forms, as a real card treats them.
"""

from collections.abc import Callable
from typing import Any

import torch

from hipsmith.host.torch.operators import Operation
from hipsmith.tensors import tensors_in

GPU = torch.device("cuda", 0)

IsOnHost = Callable[[torch.Tensor], bool]

_ACROSS_DEVICES = {"copy_", "is_same_size", "is_set_to"}
_NO_CPU_SCALARS = {
    *("cat", "stack", "equal", "allclose", "index_select", "gather", "clamp", "clamp_")
}
_FLOATS_ONLY = {"mm", "bmm", "addmm", "baddbmm", "mv", "addmv", "dot"}
TWO_DEVICES = (
    "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu"
)


def is_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device.type == "cuda"
    return type(device) is int or (isinstance(device, str) and device.startswith("cuda"))


def require_device(device: Any) -> None:
    """A job has one GPU."""
    if is_gpu(device) and (device if type(device) is int else torch.device(device).index or 0) > 0:
        raise RuntimeError(f"HIP error: invalid device ordinal: there is no device {device}")


def check_operands(operation: Operation, is_on_host: IsOnHost) -> None:
    """Raise what torch would raise on a GPU."""
    operator, name = operation.operator, operation.operator.name
    on_host = [each for each in operation.tensors if is_on_host(each)]
    on_gpu = [each for each in operation.tensors if not is_on_host(each)]
    if not on_gpu:
        return
    if name in _FLOATS_ONLY and not (on_gpu[0].is_floating_point() or on_gpu[0].is_complex()):
        raise RuntimeError(f"{name} on a GPU is not implemented for {on_gpu[0].dtype}")
    if not on_host or name in _ACROSS_DEVICES or operator.takes_device or operator.only_reshapes:
        return
    if isinstance(operation.arguments.get("indices"), list):
        _check_indexing(operation, is_on_host)
    elif name in _NO_CPU_SCALARS or _mixes_devices(operation, on_host, on_gpu):
        raise RuntimeError(TWO_DEVICES)


def check_options(named: dict[str, Any], *, on_host: bool) -> None:
    if named.get("pin_memory") and not on_host:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    generator = named.get("generator")
    if generator is not None and is_gpu(generator.device) == on_host:
        wanted, found = ("cpu", "cuda") if on_host else ("cuda", "cpu")
        raise RuntimeError(f"Expected a '{wanted}' device type for generator but found '{found}'")


def _mixes_devices(
    operation: Operation, on_host: list[torch.Tensor], on_gpu: list[torch.Tensor]
) -> bool:
    """A CPU scalar can be read anywhere. A GPU's serves only where a plain number is wanted."""
    has_host_array = any(each.dim() for each in on_host)
    if torch.Tag.pointwise in operation.operator.tags:
        return has_host_array or any(it is each for it in operation.mutated for each in on_host)
    return has_host_array and any(each.dim() for each in on_gpu)


def _check_indexing(operation: Operation, is_on_host: IsOnHost) -> None:
    """Indices may come from the CPU."""
    target, values = operation.args[0], operation.arguments.get("values")
    indices = tensors_in(operation.arguments["indices"])
    if values is None and is_on_host(target) and not all(map(is_on_host, indices)):
        raise RuntimeError(
            "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
        )
    if values is not None and values.dim() and is_on_host(values) != is_on_host(target):
        raise RuntimeError(TWO_DEVICES)
