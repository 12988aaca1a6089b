"""A task's input tensors by name, and the workspace's word on which elements an output needs."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import torch

from hipsmith.mismatch.wording import Indices, slices
from hipsmith.tensors import tensors_in

Elements = dict[str, Indices]  # flat indices, by input


def named_tensors(data: Any, names: tuple[str, ...]) -> dict[str, torch.Tensor]:
    """By the names in `leaderboard.yaml`, as far as it has any."""
    items = data.values() if isinstance(data, dict) else data
    found = {}
    for number, item in enumerate(items if isinstance(data, tuple | list | dict) else [data]):
        name = names[number] if number < len(names) else f"input {number}"
        for part, tensor in enumerate(tensors_in(item)):
            found[name if tensor is item else f"{name}.{part}"] = tensor
    return found


def addresses_of(tensor: torch.Tensor, flat: Indices) -> Indices:
    coordinates = np.unravel_index(flat, tuple(tensor.shape) or (1,))
    offsets = np.zeros_like(flat)
    for coordinate, stride in zip(coordinates, tensor.stride(), strict=False):
        offsets += coordinate * stride
    return tensor.data_ptr() + offsets * tensor.element_size()


@dataclass(frozen=True)
class NamedInputs:
    """The tensors that a submission was given. They are copies, so their elements lie densely."""

    data: Any
    tensors: dict[str, torch.Tensor]
    hook: ModuleType | None  # the workspace's dependencies.py

    def memory(self, name: str) -> range:
        start = self.tensors[name].data_ptr()
        return range(start, start + self.tensors[name].nbytes)

    def needed_by(self, output: int, index: tuple[int, ...]) -> list[Elements] | None:
        """The operands of an output element. Each may be read from any one of its inputs."""
        if not hasattr(self.hook, "depends_on"):
            return None
        operands = self.hook.depends_on(self.data, output, index)  # type: ignore[union-attr]
        return operands and [
            {name: np.asarray(flat, np.int64) for name, flat in each.items()} for each in operands
        ]

    def terms(self, operands: list[Elements]) -> Indices:
        """Rows of a byte's address and the term that it belongs to, where the hook gives terms."""
        rows = [np.empty((0, 2), np.int64)]
        for name, flat in (item for each in operands for item in each.items() if item[1].ndim == 2):
            tensor = self.tensors[name]
            each_byte = addresses_of(tensor, flat)[..., None] + np.arange(tensor.element_size())
            numbers = np.broadcast_to(np.arange(len(flat))[:, None, None], each_byte.shape)
            rows.append(np.stack([each_byte.ravel(), numbers.ravel()], axis=1))
        return np.concatenate(rows)

    def at(self, addresses: Indices) -> Elements:
        found = {}
        for name, tensor in self.tensors.items():
            memory, shape = self.memory(name), tuple(tensor.shape) or (1,)
            own = addresses[(addresses >= memory.start) & (addresses < memory.stop)]
            if len(own):
                offsets = np.unique((own - memory.start) // tensor.element_size())
                steps = zip(tensor.stride() or (1,), shape, strict=True)
                coordinates = [offsets // max(stride, 1) % size for stride, size in steps]
                found[name] = np.ravel_multi_index(coordinates, shape)
        return found

    def describe(self, elements: Elements) -> str:
        """Such as `A[0, 384:512] and the scale of B[0, 384:512]`."""
        *others, last = [self._slices(*item) for item in elements.items()] or [""]
        return f"{', '.join(others)} and {last}" if others else last

    def _slices(self, name: str, flat: Indices) -> str:
        unshuffle = getattr(self.hook, "unshuffle", lambda *_: None)
        if found := unshuffle(self.data, name, torch.from_numpy(flat)):
            title, coordinates, width = found
            return slices(title, [np.asarray(each) for each in coordinates], width)
        return slices(name, np.unravel_index(flat, tuple(self.tensors[name].shape) or (1,)))
