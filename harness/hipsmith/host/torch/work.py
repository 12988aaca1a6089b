"""Which of torch's operations are one simple launch on a GPU, and how many bytes each moves."""

import functools
from collections.abc import Sequence

import torch

from hipsmith.transfer import Transfer

_FILLS = {
    *("zeros", "ones", "full", "zero", "fill", "arange"),
    *("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"),
}
_COPIES = {
    *("copy", "clone", "contiguous", "reshape", "flatten", "setitem", "cat", "stack"),
    *("to", "type", "type_as", "cuda", "cpu", "tensor", "as_tensor"),
    *("float", "double", "half", "bfloat16", "byte", "char", "short", "int", "long", "bool"),
}
_REDUCTIONS = {"sum", "mean", "amax", "amin"}
_OPERATORS = {
    *("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow"),
    *("and", "or", "xor", "lshift", "rshift", "invert"),
}


def transfer_of(
    name: str,
    sources: Sequence[torch.Tensor],
    targets: Sequence[torch.Tensor],
    *,
    crosses_pcie: bool = False,
) -> Transfer | None:
    """None if the operation may do more than read each source and write each target once."""
    name = name.strip("_")
    written = sum(each.nbytes for each in targets)
    if crosses_pcie:
        return Transfer(written, written, crosses_pcie=True) if name in _COPIES else None
    if name in _FILLS:
        return Transfer(0, written)
    if name in ("copy", "setitem"):
        if name == "setitem" and len(sources) > 2:
            return None  # it is indexed by a tensor
        sources = sources[1:]
    elif name in ("to", "type_as"):
        sources = sources[:1]
    elif name not in _COPIES | _REDUCTIONS and not is_pointwise(name):
        return None
    inner = _innermost(targets[0])
    strided = sum(each.numel() for each in sources if _is_strided(each, targets[0], inner))
    return Transfer(sum(each.nbytes for each in sources), written, strided)


@functools.cache
def is_pointwise(name: str) -> bool:
    if name in _OPERATORS or (name[:1] in "ir" and name[1:] in _OPERATORS):
        return True
    operator = getattr(torch.ops.aten, name, None)
    overloads: list[str] = getattr(operator, "overloads", list)()
    return any(torch.Tag.pointwise in getattr(operator, each).tags for each in overloads)


def _innermost(tensor: torch.Tensor) -> int | None:
    """The dimension along which neighbouring lanes write."""
    long = [dimension for dimension in range(tensor.dim()) if tensor.shape[dimension] > 1]
    return min(long, key=tensor.stride, default=None)


def _is_strided(source: torch.Tensor, target: torch.Tensor, inner: int | None) -> bool:
    if source.shape != target.shape:
        inner = source.dim() - 1 if source.dim() else None
    return inner is not None and source.stride(inner) > 1
