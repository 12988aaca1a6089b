"""torch's rules about devices: what raises on a GPU, and on which device a result lies.

Every tensor is really on the CPU here, so torch itself enforces none of them.
tests/host/device_rules.py lists the forms, as a real card treats them.
"""

from collections.abc import Callable
from typing import Any

import torch

from hipsmith.host.torch.work import is_pointwise
from hipsmith.tensors import tensors_in

IsOnHost = Callable[[torch.Tensor], bool]

# These take only a shape, a dtype or a place from their other tensors, or copy between devices.
_FIRST_DECIDES = {
    *("to", "type_as", "new_tensor", "copy_", "view_as", "expand_as", "reshape_as", "resize_as_"),
    *("tensor_split", "is_same_size", "is_set_to", "result_type", "broadcast_tensors"),
    *("data", "_has_compatible_shallow_copy_type", "atleast_1d", "atleast_2d", "atleast_3d"),
}
_FACTORIES = {
    *("empty", "zeros", "ones", "full", "eye", "arange", "linspace", "tensor", "as_tensor"),
    *("rand", "randn", "randint", "randperm"),
}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_NO_SCALARS = {
    *("cat", "concat", "concatenate", "stack", "hstack", "vstack"),
    *("equal", "allclose", "index_select", "gather", "clamp", "clamp_", "clip"),
}
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "matmul", "__matmul__", "mv", "dot", "linear"}
_ONLY_ON_HOST = {
    "numpy": "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first",
    "__array__": "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first",
    "apply_": "apply_ is only implemented on CPU tensors",
    "map_": "map_ is only implemented on CPU tensors",
}
_TWO_DEVICES = (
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


def requested_device(name: str, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """The device, or the tensor, that an operation names as the place of its result."""
    if named.get("device") is not None:
        return named["device"]
    given = args[1] if name in ("to", "type_as", "cuda") and len(args) > 1 else None
    if isinstance(given, str | int | torch.device | torch.Tensor):
        return given
    return name if name in ("cpu", "cuda") else None


def source_is_host(
    name: str, args: tuple[Any, ...], named: dict[str, Any], is_on_host: IsOnHost
) -> bool | None:
    """Where the operands lie. None if there are none, as a tensor that gives a size is no such."""
    first = args[0] if args and isinstance(args[0], torch.Tensor) else None
    if name in _FACTORIES and not (first is not None and name.endswith("tensor")):
        return None
    if first is not None and (name in _FIRST_DECIDES or name in _INDEXING):
        return is_on_host(first)
    tensors = list(tensors_in([args, named]))
    operands = [each for each in tensors if each.dim()] or tensors
    return all(map(is_on_host, operands)) if operands else None


def check_operands(
    name: str, args: tuple[Any, ...], named: dict[str, Any], is_on_host: IsOnHost
) -> None:
    """Raise what torch would raise on a GPU."""
    on_gpu: list[torch.Tensor] = []
    on_host: list[torch.Tensor] = []
    for tensor in tensors_in([args, named]):
        if not tensor.is_meta:
            (on_host if is_on_host(tensor) else on_gpu).append(tensor)
    if not on_gpu:
        return
    if name in _ONLY_ON_HOST and not named.get("force"):
        raise TypeError(_ONLY_ON_HOST[name])
    if name == "pin_memory":
        raise RuntimeError("cannot pin a cuda tensor: only dense CPU tensors can be pinned")
    if name in _PRODUCTS and not (on_gpu[0].is_floating_point() or on_gpu[0].is_complex()):
        raise RuntimeError(f"{name.strip('_')} on a GPU is not implemented for {on_gpu[0].dtype}")
    if not on_host or name in _FIRST_DECIDES or name in _FACTORIES:
        return
    if name in _INDEXING:
        _check_indexing(name, args, is_on_host)
    elif name in _NO_SCALARS or _mixes_arrays(name, on_gpu, on_host):
        raise RuntimeError(_TWO_DEVICES)
    elif is_pointwise(name.strip("_")):
        is_in_place = name.endswith("_") and (name.startswith("__i") or name[-2] != "_")
        if any(map(is_on_host, tensors_in(args[0] if is_in_place else named.get("out")))):
            raise RuntimeError(_TWO_DEVICES)


def check_options(named: dict[str, Any], *, to_host: bool) -> None:
    if named.get("pin_memory") and not to_host:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    generator = named.get("generator")
    if generator is not None and is_gpu(generator.device) == to_host:
        wanted, found = ("cpu", "cuda") if to_host else ("cuda", "cpu")
        raise RuntimeError(f"Expected a '{wanted}' device type for generator but found '{found}'")


def _mixes_arrays(name: str, on_gpu: list[torch.Tensor], on_host: list[torch.Tensor]) -> bool:
    """A CPU scalar goes anywhere. A GPU's serves only where a plain number is wanted."""
    if not any(each.dim() for each in on_host):
        return False
    return any(each.dim() for each in on_gpu) or is_pointwise(name.strip("_"))


def _check_indexing(name: str, args: tuple[Any, ...], is_on_host: IsOnHost) -> None:
    """Indices may come from the CPU. A slice is assigned by a copy, which may cross devices."""
    target, index, *value = args
    indices = [each for each in tensors_in(index) if each.dim() or each.dtype == torch.bool]
    if not value and is_on_host(target) and not all(map(is_on_host, indices)):
        raise RuntimeError(
            "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
        )
    parts = index if isinstance(index, tuple) else [index]
    is_advanced = indices or any(isinstance(part, list) for part in parts)
    values = (each for each in tensors_in(value[:1]) if each.dim())
    if is_advanced and any(is_on_host(each) != is_on_host(target) for each in values):
        raise RuntimeError(_TWO_DEVICES)
