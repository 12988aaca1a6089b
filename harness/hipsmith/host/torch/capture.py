"""Torch's operations while a graph is captured: they become its work instead of being done."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from hipsmith.emulator.memory import GARBAGE
from hipsmith.host.device.contents import bytes_at
from hipsmith.host.device.device import Device
from hipsmith.host.sandbox.callers import PACKAGE, caller
from hipsmith.host.torch.operators import Operation, new_tensors
from hipsmith.host.torch.storages import Storages, unwatched
from hipsmith.tensors import tensors_in

_MACHINERY = (PACKAGE, f"{Path(torch.__file__).parent}/")
_BAD_INDEX = re.compile(r"index -\d+ is out of|index out of range in self")


class Capture:
    def __init__(self, device: Device, storages: Storages) -> None:
        self._device, self._streams, self._storages = device, device.streams, storages

    @property
    def is_active(self) -> bool:
        return self._streams.is_captured(self._streams.current)

    def synchronize(self, *, is_for_host: bool) -> None:
        """Wait for the GPU, which a capture forbids, unless a library does so only here.

        The workspace's plain-torch reference uploads tables where the server's runs kernels.
        """
        if not self.is_active or self._is_called_by_submission():
            self._device.synchronize()
        elif is_for_host:
            self._device.invocation.unsupported("capturing a library that reads a tensor's values")

    def add(self, operation: Operation, run: Callable[[], Any]) -> Any:
        """Return what the operation will, once `run` has been called by a replay."""

        def replay() -> Any:
            with unwatched(), torch.inference_mode():
                return run()

        if operation.operator.leaves_unwritten:
            result = run()
            self._defer(lambda: None, [result])
            return result
        if not operation.mutated:
            return self.add_call(run, replay, operation.tensors)
        self._defer(replay, operation.tensors)
        returned = operation.mutated[: len(operation.operator.overload._schema.returns)]
        return tuple(returned) if len(returned) > 1 else next(iter(returned), None)

    def add_call(
        self, trial: Callable[[], Any], again: Callable[[], Any], sources: list[torch.Tensor]
    ) -> Any:
        """A trial gives the results their shapes. Until a replay fills them, they hold garbage."""
        result = self._try(trial)
        with unwatched():
            made = new_tensors(result, sources)

        def replay() -> None:
            pairs = zip(tensors_in(result), tensors_in(again()), strict=True)
            with unwatched(), torch.inference_mode():
                for old, new in pairs:
                    if any(old is each for each in made):
                        old.copy_(new)
                        self._storages.copy_states(old, new)

        def spoil() -> None:
            with unwatched():
                for storage in (tensor.untyped_storage() for tensor in made):
                    bytes_at(storage.data_ptr(), storage.nbytes()).fill(GARBAGE)

        self._defer(replay, made)
        # Not sooner, since the next operation's trial may need sound values, such as indices.
        self._streams.after_capture(self._streams.current, spoil)
        return result

    def _defer(self, work: Callable[[], Any], tensors: Sequence[torch.Tensor]) -> None:
        """The tensors live as long as the graph, in memory that the device knows of."""
        with unwatched():
            for tensor in tensors:
                if not self._storages.is_on_host(tensor):
                    self._storages.allocation_of(tensor)
        self._streams.submit(self._streams.current, lambda: (work(), tensors))

    def _try(self, call: Callable[[], Any]) -> Any:
        try:
            with self._device.invocation.aside(()):
                return call()
        except (IndexError, RuntimeError) as error:
            if _BAD_INDEX.search(str(error)):  # a GPU would not look at the values yet
                what = "capturing an operation whose indices are not computed yet"
                self._device.invocation.unsupported(what)
            raise

    def _is_called_by_submission(self) -> bool:
        file = caller(lambda each: each.startswith(_MACHINERY))
        return file == str(self._device.invocation.submission)
