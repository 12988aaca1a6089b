"""A task's inputs and outputs: tensors, perhaps inside tuples, lists and dictionaries."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch


def tensors_in(data: Any) -> Iterator[torch.Tensor]:
    if isinstance(data, torch.Tensor):
        yield data
    elif isinstance(data, tuple | list | dict):
        for item in data.values() if isinstance(data, dict) else data:
            yield from tensors_in(item)


def refill(old: Any, new: Any) -> Any:
    """A copy of `new` that lives in the tensors of `old` wherever they fit."""
    if isinstance(new, torch.Tensor):
        fits = isinstance(old, torch.Tensor) and (old.shape, old.dtype) == (new.shape, new.dtype)
        if not fits:
            return new.clone()
        old.detach().copy_(new)
        return old
    if isinstance(new, dict):
        kept = old if isinstance(old, dict) else {}
        return {key: refill(kept.get(key), item) for key, item in new.items()}
    if isinstance(new, tuple | list):
        alike = isinstance(old, tuple | list) and len(old) == len(new)
        items = [refill(old[index] if alike else None, item) for index, item in enumerate(new)]
        return tuple(items) if isinstance(new, tuple) else items
    return new


def map_tensors(function: Callable[[torch.Tensor], Any], data: Any) -> Any:
    """A copy with `function` of each tensor, taken in the order of `tensors_in`."""
    if isinstance(data, torch.Tensor):
        return function(data)
    if isinstance(data, dict):
        return {key: map_tensors(function, item) for key, item in data.items()}
    if isinstance(data, tuple | list):
        items = [map_tensors(function, item) for item in data]
        return tuple(items) if isinstance(data, tuple) else items
    # A module may be state that a call changes, such as a cache of keys and values.
    return copy.deepcopy(data) if isinstance(data, torch.nn.Module) else data


def clone(data: Any) -> Any:
    return map_tensors(lambda tensor: tensor.clone(), data)


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Unlike `torch.equal`, this takes any dtype, and a NaN equals itself."""
    return torch.equal(*(each.contiguous().view(-1).view(torch.uint8) for each in (first, second)))
