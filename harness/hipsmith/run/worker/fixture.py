"""One case's inputs and the reference's output, and their form on disk."""

import contextlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import torch

from hipsmith.results import CaseArgs
from hipsmith.tensors import map_tensors

INDEX = "index.pickle"  # all but the tensors' bytes, which have a file each

# Gives a storage of so many bytes that holds a private copy of a file, or else anything.
Allocate = Callable[[int, Path | None], torch.UntypedStorage]


@dataclass
class Fixture:
    """The inputs only ever leave here as copies."""

    args: CaseArgs
    inputs: Any
    expected: Any = None  # computed when first needed
    on_gpu: bool = True  # False: the task never asked for a GPU
    files: dict[int, Path] = field(default_factory=dict)  # by the id of the tensor that each holds

    def copy(self, allocate: Allocate | None = None) -> Any:
        """New inputs. From a file they cost nothing until they are used."""

        def copied(tensor: torch.Tensor) -> torch.Tensor:
            if file := self.files.get(id(tensor)):
                with contextlib.suppress(OSError, RuntimeError):  # the cache has been pruned
                    storage = (allocate or _map)(tensor.nbytes, file)
                    return _view(storage, tensor.dtype, tensor.shape, tensor.stride())
            copy = tensor.clone()
            if allocate is None or not _is_plain(copy):
                return copy
            storage = allocate(copy.nbytes, None).copy_(copy.untyped_storage())
            return _view(storage, copy.dtype, copy.shape, copy.stride())

        return map_tensors(copied, self.inputs)

    def save(self, folder: Path) -> None:
        with (folder / INDEX).open("wb") as index:
            _Writer(index, folder).dump((self.args, self.inputs, self.expected, self.on_gpu))

    @classmethod
    def load(cls, folder: Path) -> "Fixture":
        with (folder / INDEX).open("rb") as index:
            reader = _Reader(index, folder)
            fixture = cls(*reader.load())
        fixture.files = reader.files
        return fixture


class _Writer(pickle.Pickler):
    def __init__(self, index: IO[bytes], folder: Path) -> None:
        super().__init__(index)
        self._folder, self._count = folder, 0

    def persistent_id(self, value: Any) -> Any:
        if type(value) is not torch.Tensor or not _is_plain(value):
            return None
        tensor = value.clone()  # as the evaluator's copies, it has no more storage than it uses
        self._count += 1
        name = f"{self._count}.bin"
        data = _view(tensor.untyped_storage(), torch.uint8, [tensor.nbytes], [1])
        (self._folder / name).write_bytes(data.numpy().data)
        return name, tensor.nbytes, tensor.dtype, tuple(tensor.shape), tensor.stride()


class _Reader(pickle.Unpickler):
    def __init__(self, index: IO[bytes], folder: Path) -> None:
        super().__init__(index)
        self._folder = folder
        self.files: dict[int, Path] = {}

    def persistent_load(self, saved: Any) -> torch.Tensor:
        name, size, *layout = saved
        tensor = _view(_map(size, self._folder / name), *layout)
        self.files[id(tensor)] = self._folder / name
        return tensor


def _is_plain(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not tensor.is_quantized
    return is_dense and tensor.is_cpu and tensor.numel() > 0 and not tensor.requires_grad


def _map(size: int, file: Path | None) -> torch.UntypedStorage:
    return torch.from_file(str(file), False, size, dtype=torch.uint8).untyped_storage()


def _view(storage: torch.UntypedStorage, dtype: Any, shape: Any, strides: Any) -> torch.Tensor:
    """At version 0, as a new tensor is."""
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape, strides).data
