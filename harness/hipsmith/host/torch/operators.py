"""One operation at torch's dispatcher, and what it does by its schema and its tags."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch.utils._pytree import tree_map_only

from hipsmith.host.torch.storages import has_memory
from hipsmith.tensors import tensors_in

Overload = Any  # such as torch.ops.aten.add.Tensor

_OVERWRITING = ("copy_", "fill_", "zero_")  # no schema says that these take nothing from `self`


@dataclass(frozen=True)
class Operator:
    overload: Overload
    name: str  # such as "add_"
    tags: frozenset[torch.Tag]
    parameters: tuple[str, ...]
    mutated: tuple[str, ...]  # parameters whose values or whose shapes it changes
    unread: tuple[str, ...]  # parameters that give at most a shape, a dtype and a device
    has_outputs: bool  # else it returns only plain values
    is_composite: bool  # torch's kernel for it only calls other operators

    @property
    def takes_device(self) -> bool:
        return "device" in self.parameters

    @property
    def leaves_unwritten(self) -> bool:
        return "empty" in self.name.split("_")

    @property
    def only_reshapes(self) -> bool:
        return torch.Tag.inplace_view in self.tags


@functools.cache
def operator_of(overload: Overload) -> Operator:
    arguments, tags = overload._schema.arguments, frozenset(overload.tags)
    name = overload.overloadpacket.__name__
    parameters = tuple(each.name for each in arguments)
    mutated = tuple(each.name for each in arguments if each.alias_info and each.alias_info.is_write)
    unread = tuple(each.name for each in arguments if each.is_out)
    is_factory = "device" in parameters and name != "_to_copy"
    is_random_fill = torch.Tag.nondeterministic_seeded in tags and "self" in mutated
    if is_factory or is_random_fill or name in _OVERWRITING or torch.Tag.inplace_view in tags:
        unread += ("self",)
    has_outputs = bool(mutated) or any("Tensor" in str(it.type) for it in overload._schema.returns)
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, overload.name())
    is_composite = has_kernel("CompositeImplicitAutograd") and not has_kernel("CPU")
    return Operator(overload, name, tags, parameters, mutated, unread, has_outputs, is_composite)


class Operation:
    """An operator with its arguments."""

    def __init__(self, operator: Operator, args: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.operator, self.args, self.named = operator, args, named
        self.arguments = dict(zip(operator.parameters, args, strict=False)) | named
        self.tensors = self._tensors(lambda _: True)
        self.read = self._tensors(lambda name: name not in operator.unread)
        self.mutated = self._tensors(lambda name: name in operator.mutated)

    def run(self) -> Any:
        return self.operator.overload(*self.args, **self.named)

    def with_tensors(self, change: Callable[[torch.Tensor], torch.Tensor]) -> Self:
        args, named = tree_map_only(torch.Tensor, change, (self.args, self.named))
        return type(self)(self.operator, args, named)

    def outputs(self, result: Any) -> list[torch.Tensor]:
        """The tensors that it has written to, or made."""
        written = [] if self.operator.only_reshapes else self.mutated
        return written + new_tensors(result, self.tensors)

    def _tensors(self, is_wanted: Callable[[str], bool]) -> list[torch.Tensor]:
        values = [value for name, value in self.arguments.items() if is_wanted(name)]
        return list(filter(has_memory, tensors_in(values)))


def new_tensors(result: Any, sources: list[torch.Tensor]) -> list[torch.Tensor]:
    """Those of a result that are no view of a source."""
    known = {each.untyped_storage() for each in sources}
    made = filter(has_memory, tensors_in(result))
    return [each for each in made if each.untyped_storage() not in known]
