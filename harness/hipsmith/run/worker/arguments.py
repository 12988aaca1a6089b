"""The tensors that a submission is given, which come and go as they do in the official evaluator.

The evaluator never writes to a tensor that it has passed. It makes new ones while the last are
still alive, so they take the addresses and the ids of those before the last, unless the submission
has kept them.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from hipsmith.run.backends.interface import Allocate
from hipsmith.run.worker.fixture import Fixture
from hipsmith.tensors import map_tensors, tensors_in
from hipsmith.workspace.evaluator import Tensors

MOST_TRIES = 256  # objects made in search of a freed id; Python hands out the latest first

Made = TypeVar("Made")


class Arguments:
    """Those of one case."""

    def __init__(self, allocate: Allocate | None) -> None:
        self.data: Any = None  # of the latest call
        self._row: list[Any] = []  # the originals that are in use, one for each call of a turn
        self._allocate = allocate
        self._empties: list[torch.Tensor] = []  # which reserve the ids that were freed last
        self._container: tuple[None, ...] = ()  # likewise

    def give(self, tensors: Tensors, fixture: Fixture, position: int = 0) -> Any:
        """For the call at this position of a turn."""
        if tensors is Tensors.NEW:
            self._renew(fixture)
            self._row = [self.data]
            return self.data
        self.data = None  # clones are gone as soon as their call returns
        if tensors is Tensors.CLONES:
            self.data = fixture.clones(self._allocate)
            return self.data
        if position == len(self._row):
            self._row.append(fixture.originals(self._allocate))
        self.data = self._row[position]
        return self.data

    def forget_row(self) -> None:
        self._row = []

    def _renew(self, fixture: Fixture) -> None:
        new = self._in_reserved_objects(fixture.originals(self._allocate))
        self._row = []
        tensors, container = [id(each) for each in tensors_in(self.data)], id(self.data)
        self.data = new
        found = _made_at(set(tensors), _empty)
        self._empties = [found[each] if each in found else _empty() for each in tensors]
        if tensors and isinstance(new, tuple):
            self._container = _made_at({container}, lambda: (None,) * len(new)).get(container, ())

    def _in_reserved_objects(self, data: Any) -> Any:
        def moved(tensor: torch.Tensor) -> torch.Tensor:
            empty = self._empties.pop(0) if self._empties else None
            if empty is None or not _can_be_filled(tensor):
                return tensor
            empty.data = tensor
            vars(empty).update(vars(tensor))
            return empty

        data = map_tensors(moved, data) if self._empties else data
        if not self._container or not isinstance(data, tuple):
            return data
        container, self._container = id(self._container), ()
        return _made_at({container}, lambda: (*data,)).get(container, data)


def _can_be_filled(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not tensor.is_quantized
    return type(tensor) is torch.Tensor and is_dense and not tensor.requires_grad


def _empty() -> torch.Tensor:
    return torch.empty(0, device="cpu")


def _made_at(ids: set[int], make: Callable[[], Made]) -> dict[int, Made]:
    made: dict[int, Made] = {}
    while len(made) < MOST_TRIES and not ids <= made.keys():
        value = make()
        made[id(value)] = value
    return made
