"""Torch's operations while a graph is captured: they become its work instead of being done."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from hipsmith.host.device import Device
from hipsmith.tensors import tensors_in


class Capture:
    def __init__(self, device: Device) -> None:
        self._device, self._queues = device, device.queues

    @property
    def is_active(self) -> bool:
        return self._queues.is_captured(self._queues.current)

    def defer(self, call: Callable[[], Any]) -> None:
        self._queues.submit(self._queues.current, call)

    def trial(self, call: Callable[[], Any]) -> Any:
        """Run an operation only to learn what it returns. It costs the current call nothing."""
        with self._device.activity.aside(()):
            return call()

    def keep(self, made: Sequence[torch.Tensor]) -> None:
        """What is allocated during a capture lives as long as the graph."""
        self.defer(lambda: made)

    def recompute(self, call: Callable[[], Any], result: Any, made: Sequence[torch.Tensor]) -> None:
        """Each replay calls again, into the same tensors. Until the first, they hold garbage."""

        def replay() -> None:
            again = call()
            with torch._C.DisableTorchFunction(), torch.no_grad():
                for old, new in zip(tensors_in(result), tensors_in(again), strict=True):
                    if any(old is each for each in made):
                        old.copy_(new)

        for tensor in made:
            tensor.untyped_storage().fill_(0xFF)
        self.defer(replay)
