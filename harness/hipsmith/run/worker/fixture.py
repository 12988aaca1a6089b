"""One case's inputs and the reference's output, and their form on disk."""

import contextlib
import functools
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import torch

from hipsmith.results import CaseArgs
from hipsmith.run.backends.interface import Allocate
from hipsmith.tensors import map_tensors, tensors_in

LARGE = 128 * 2**20  # bytes of input, from which a call or a copy is worth saving

Storage = torch.UntypedStorage


@dataclass
class Fixture:
    """The inputs only ever leave here as copies. Those of a file cost nothing until written to."""

    args: CaseArgs
    inputs: Any
    expected: Any = None  # computed when first needed
    on_gpu: bool = True  # False: the task never asked for a GPU
    files: dict[Storage, Path] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(tensor.nbytes for tensor in tensors_in(self.inputs))

    def originals(self, allocate: Allocate | None = None) -> Any:
        """As `generate_input` returned them: with their attributes, strides and shared memory."""
        copy_of = functools.cache(lambda storage: self._copy(storage, allocate))

        def copied(tensor: torch.Tensor) -> torch.Tensor:
            if not _is_plain(tensor):
                return tensor.clone()
            return _view(copy_of(tensor.untyped_storage()), *_layout(tensor), vars(tensor))

        return map_tensors(copied, self.inputs)

    def clones(self, allocate: Allocate | None = None) -> Any:
        """As the evaluator's `clone` makes them: dense, apart, and without attributes."""

        def cloned(tensor: torch.Tensor) -> torch.Tensor:
            if not _is_plain(tensor):
                return tensor.clone()
            if tensor.nbytes != tensor.untyped_storage().nbytes():
                tensor = tensor.clone()
            return _view(self._copy(tensor.untyped_storage(), allocate), *_layout(tensor), {})

        return map_tensors(cloned, self.inputs)

    def _copy(self, storage: Storage, allocate: Allocate | None) -> Storage:
        if file := self.files.get(storage):
            with contextlib.suppress(OSError, RuntimeError):  # the cache has been pruned
                return (allocate or _map)(storage.nbytes(), file)
        size, device = storage.nbytes(), storage.device
        copy = allocate(size, None) if allocate else _blank(size, device)
        copy.copy_(storage)
        return copy


def save(value: Any, index: Path) -> None:
    """Each storage gets a file of its own beside the index, which holds all else."""
    with index.open("wb") as file:
        _Writer(file, index).dump(value)


def load(index: Path) -> tuple[Any, dict[Storage, Path]]:
    """What was saved, with its storages mapped, and the file of each."""
    with index.open("rb") as file:
        reader = _Reader(file, index)
        return reader.load(), {storage: path for path, storage in reader.storages.items()}


class _Writer(pickle.Pickler):
    def __init__(self, file: IO[bytes], index: Path) -> None:
        super().__init__(file)
        self._index = index
        self._suffixes: dict[Storage, str] = {}

    def persistent_id(self, value: Any) -> Any:
        if not (isinstance(value, torch.Tensor) and _is_plain(value)):
            return None
        storage = value.untyped_storage()
        if storage not in self._suffixes:
            suffix = self._suffixes[storage] = f".{len(self._suffixes)}.bin"
            data = _view(storage, torch.uint8, 0, [storage.nbytes()], [1], {})
            self._index.with_suffix(suffix).write_bytes(data.numpy().data)
        return self._suffixes[storage], storage.nbytes(), *_layout(value), vars(value)


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], index: Path) -> None:
        super().__init__(file)
        self._index = index
        self.storages: dict[Path, Storage] = {}

    def persistent_load(self, saved: Any) -> torch.Tensor:
        suffix, size, *layout = saved
        if (path := self._index.with_suffix(suffix)) not in self.storages:
            self.storages[path] = _map(size, path)
        return _view(self.storages[path], *layout)


def _is_plain(tensor: torch.Tensor) -> bool:
    is_dense = type(tensor) is torch.Tensor and tensor.layout == torch.strided
    is_special = tensor.is_quantized or tensor.is_meta or tensor.requires_grad or tensor.is_conj()
    return is_dense and not is_special and tensor.numel() > 0


def _layout(tensor: torch.Tensor) -> tuple[Any, Any, Any, Any]:
    return tensor.dtype, tensor.storage_offset(), tuple(tensor.shape), tensor.stride()


def _blank(size: int, device: torch.device) -> Storage:
    return torch.empty(size, dtype=torch.uint8, device=device).untyped_storage()


def _map(size: int, file: Path | None) -> Storage:
    return torch.from_file(str(file), False, size, dtype=torch.uint8).untyped_storage()


def _view(
    storage: Storage, dtype: Any, offset: Any, shape: Any, strides: Any, attributes: dict[str, Any]
) -> torch.Tensor:
    """At version 0, as a new tensor is."""
    empty = torch.empty(0, dtype=dtype, device=storage.device)
    tensor = empty.set_(storage, offset, shape, strides).data
    vars(tensor).update(attributes)
    return tensor
