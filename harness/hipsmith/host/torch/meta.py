"""`cuda` tensors that have a shape and no values, for running Python where no kernel can run."""

import weakref
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode

from hipsmith.errors import CannotJudgeError
from hipsmith.host.device.device import Device, Schedule
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.torch.cuda import patch_cuda
from hipsmith.host.torch.cuda_on_cpu import ANSWERS, call_on, name_of
from hipsmith.target import Target
from hipsmith.tensors import tensors_in

_READING = {"item", "tolist", "numpy", "__bool__", "__int__", "__index__", "__float__"}


def pretend_gpu(target: Target, patches: Patches) -> None:
    """Make `torch.cuda` answer as the target would."""

    def unsupported(what: str) -> NoReturn:
        raise CannotJudgeError(f"{what} needs a GPU")

    patch_cuda(patches, Device(target, Schedule()), unsupported)


class CudaOnMeta(TorchFunctionMode):
    """Whatever asks for the GPU gets torch's meta device. Reading a value from it raises."""

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = name_of(func)
        if name in ANSWERS and args and getattr(args[0], "is_meta", False):
            return ANSWERS[name]
        return call_on("meta", func, args, kwargs or {})


class DryRun(CudaOnMeta):
    """For a task's own code: every value reads as one, and the memory in use is counted."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes = self.peak_bytes = 0
        self._counted: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self._empty: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = name_of(func)
        if name in _READING and args[0].is_meta:
            one = torch.ones((), dtype=args[0].dtype, device="cpu")
            return func(one.expand(args[0].shape), *args[1:])
        if name == "cpu":
            return args[0]
        result = super().__torch_function__(func, types, args, kwargs)
        for storage in (each.untyped_storage() for each in tensors_in(result)):
            if storage not in self._counted:
                self._counted.add(storage)
                self._count(storage.nbytes())
                weakref.finalize(storage, self._count, -storage.nbytes())
                if "empty" in name:
                    self._empty.add(storage)
        return result

    def is_unwritten(self, tensor: torch.Tensor) -> bool:
        return tensor.untyped_storage() in self._empty and tensor._version == 0

    def _count(self, change: int) -> None:
        self.bytes += change
        self.peak_bytes = max(self.peak_bytes, self.bytes)
