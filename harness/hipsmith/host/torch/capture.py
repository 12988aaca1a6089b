"""Torch's operations while a graph is captured: they become its work instead of being done."""

import contextlib
import ctypes
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from hipsmith.host.device.device import Device
from hipsmith.host.device.pages import DEVICE_ADDRESSES
from hipsmith.host.torch.storages import Storages
from hipsmith.tensors import tensors_in

_MACHINERY = (f"{Path(__file__).parents[2]}/", f"{Path(torch.__file__).parent}/")
_BAD_INDEX = re.compile(r"index -\d+ is out of|index out of range in self")


class Capture:
    def __init__(self, device: Device, storages: Storages) -> None:
        self._device, self._streams, self._storages = device, device.streams, storages

    @property
    def is_active(self) -> bool:
        return self._streams.is_captured(self._streams.current)

    def defer(self, call: Callable[[], Any]) -> None:
        self._streams.submit(self._streams.current, call)

    def trial(self, call: Callable[[], Any]) -> Any:
        """Run an operation only to learn what it returns. It costs the current call nothing."""
        # The workspace's plain-torch reference uploads tables where the server's runs kernels.
        is_own = self._is_called_by_submission()
        excused = contextlib.nullcontext() if is_own else self._streams.allowing_waits()
        try:
            with self._device.invocation.aside(()), excused:
                result = call()
                has_waited = self._device.invocation.synchronized
        except (IndexError, RuntimeError) as error:
            if _BAD_INDEX.search(str(error)):  # a GPU would not look at the values yet
                self._device.invocation.unsupported(
                    "capturing an operation whose indices are not computed yet"
                )
            raise
        if has_waited and not _is_on_device(result):
            self._device.invocation.unsupported(
                "capturing a library's code that reads a tensor's values"
            )
        return result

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
                        self._storages.copy_states(old, new)

        def spoil() -> None:
            with torch._C.DisableTorchFunction():
                for storage in (tensor.untyped_storage() for tensor in made):
                    ctypes.memset(storage.data_ptr(), 0xFF, storage.nbytes())

        self.defer(replay)
        # Not sooner, since the next operation's trial may need sound values, such as indices.
        self._streams.after_capture(self._streams.current, spoil)

    def _is_called_by_submission(self) -> bool:
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        caller = next((each for each in files if not each.startswith(_MACHINERY)), None)
        return caller == str(self._device.invocation.submission)


def _is_on_device(result: Any) -> bool:
    with torch._C.DisableTorchFunction():
        return isinstance(result, torch.Tensor) and result.data_ptr() in DEVICE_ADDRESSES
