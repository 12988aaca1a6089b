"""What an operation costs on a GPU: whether the host waits, and how many bytes a launch moves."""

import itertools
from collections.abc import Sequence

import torch

from hipsmith.host.torch.operators import Operation, Operator
from hipsmith.tensors import tensors_in
from hipsmith.transfer import Transfer

COPIES = ("copy_", "_to_copy", "lift_fresh")  # the last brings a list or an array into torch

_ONE_PASS = {*COPIES, "clone", "cat", "stack", "fill_", "sum", "mean", "amax", "amin"}


def needs_values(operation: Operation) -> bool:
    """Whether the host must wait for the operands, to return a value or to size the result."""
    tags, arguments = operation.operator.tags, operation.arguments
    if torch.Tag.dynamic_output_shape not in tags:
        return torch.Tag.data_dependent_output in tags
    if "indices" in arguments:
        return any(each.dtype == torch.bool for each in tensors_in(arguments["indices"]))
    return arguments.get("output_size") is None


def transfer_of(
    operator: Operator, sources: Sequence[torch.Tensor], targets: Sequence[torch.Tensor]
) -> Transfer | None:
    """None if the operator may do more than read each source and write each target once."""
    is_fill = not sources and torch.Tag.nondeterministic_seeded not in operator.tags
    if not (is_fill or operator.name in _ONE_PASS or torch.Tag.pointwise in operator.tags):
        return None
    inner = _innermost(targets[0])
    strided = sum(each.numel() for each in sources if _is_strided(each, targets[0], inner))
    read, written = (sum(each.nbytes for each in tensors) for tensors in (sources, targets))
    dimensions = max(map(_dimensions, sources), default=1)
    return Transfer(read, written, strided, dimensions=dimensions)


def _dimensions(tensor: torch.Tensor) -> int:
    """torch merges neighbouring dimensions that are laid out as one."""
    long = [each for each in zip(tensor.shape, tensor.stride(), strict=True) if each[0] > 1]
    return 1 + sum(outer != size * inner for (_, outer), (size, inner) in itertools.pairwise(long))


def _innermost(tensor: torch.Tensor) -> int | None:
    """The dimension along which neighbouring lanes write."""
    long = [dimension for dimension in range(tensor.dim()) if tensor.shape[dimension] > 1]
    return min(long, key=tensor.stride, default=None)


def _is_strided(source: torch.Tensor, target: torch.Tensor, inner: int | None) -> bool:
    if source.shape != target.shape:
        inner = source.dim() - 1 if source.dim() else None
    return inner is not None and source.stride(inner) > 1
