"""`cuda` tensors that have a shape and no values, for running Python where no kernel can run."""

import weakref
from typing import Any, NoReturn

import torch
from torch.overrides import TorchFunctionMode

from hipsmith.errors import CannotJudgeError
from hipsmith.host.torch import cuda as torch_cuda
from hipsmith.target import Target
from hipsmith.tensors import tensors_in

_ANSWERS = {"device": torch.device("cuda", 0), "is_cuda": True, "get_device": 0}
_READING = {"item", "tolist", "numpy", "__bool__", "__int__", "__index__", "__float__"}


def pretend_gpu(target: Target) -> None:
    """Make `torch.cuda` answer as the target would, for the rest of the process."""

    def lack(what: str) -> NoReturn:
        raise CannotJudgeError(f"{what} needs a GPU")

    torch_cuda.pretend(target, lack, lambda *_, **__: None)


class CudaOnMeta(TorchFunctionMode):
    """Whatever asks for the GPU gets torch's meta device. Reading a value from it raises."""

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, named = _name_of(func), dict(kwargs or {})
        if name in _ANSWERS and args and getattr(args[0], "is_meta", False):
            return _ANSWERS[name]
        if name in ("pin_memory", "record_stream"):
            return args[0]
        if name == "cuda":
            return args[0].to("meta")
        named.pop("pin_memory", None)
        if _is_gpu(named.get("device")):
            named["device"] = "meta"
        if name == "to" and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], "meta", *args[2:])
        return func(*args, **named)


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
        name = _name_of(func)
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


def _name_of(function: Any) -> str:
    name: str = getattr(function, "__name__", "")
    return str(getattr(function.__self__, "__name__", name)) if name == "__get__" else name


def _is_gpu(device: object) -> bool:
    is_named = isinstance(device, str | torch.device)
    return type(device) is int or (is_named and str(device).startswith("cuda"))
