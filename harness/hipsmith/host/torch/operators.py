"""Operators that a submission defines with `torch.library`.

torch's dispatcher sees only CPU tensors here, and hides what a kernel does from the function mode
that tracks tensors. So each Python kernel is chosen by where its tensors are meant to be, and runs
with that mode resumed.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Protocol

import torch

from hipsmith.tensors import tensors_in

Kernel = Callable[..., Any]

_DEVICES = ("CPU", "CUDA")
_ANY_DEVICE = (
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
    "CompositeImplicitAutograd",
)


class Mode(Protocol):
    def __enter__(self) -> object: ...

    def __exit__(self, *_: Any) -> Any: ...


class Operators:
    _kernels: ClassVar[dict[str, dict[str, Kernel]]] = {}  # by operator and by dispatch key
    _libraries: ClassVar[list[torch.library.Library]] = []  # which unregister when collected
    _suspended: ClassVar[list[tuple[Mode, Callable[[torch.Tensor], bool]]]] = []

    @classmethod
    def install(cls) -> None:
        make_library: Any = torch.library.Library
        register = make_library.impl

        @functools.wraps(register)
        def impl(
            library: Any, op_name: Any, fn: Kernel, dispatch_key: str = "", **more: Any
        ) -> None:
            key = dispatch_key or library.dispatch_key or _ANY_DEVICE[-1]
            if key not in (*_DEVICES, *_ANY_DEVICE) or _is_torchs_own(fn):
                return register(library, op_name, fn, dispatch_key, **more)  # type: ignore[no-any-return]
            name = op_name if isinstance(op_name, str) else op_name.name()
            name = name if "::" in name else f"{library.ns}::{name}"
            kernels = cls._kernels.setdefault(name, {})
            if key in _DEVICES and not kernels.keys() & _DEVICES:
                cls._libraries.append(make_library(library.ns, "IMPL"))
                register(cls._libraries[-1], op_name, cls._chooser(name), "CPU", **more)
            kernels[key] = cls._resuming(fn)
            if key != "CPU":
                register(library, op_name, kernels[key], dispatch_key, **more)
            return None

        make_library.impl = impl
        # There is no compiler to keep out of a kernel, and importing it would take seconds.
        vars(torch)["_disable_dynamo"] = lambda fn=None, **_: fn or (lambda fn: fn)

    @classmethod
    def has(cls, function: object) -> bool:
        if isinstance(function, torch._ops.OpOverload):
            return function._name in cls._kernels
        if isinstance(function, torch._ops.OpOverloadPacket):
            return any(
                each.partition(".")[0] == function._qualified_op_name for each in cls._kernels
            )
        return False

    @classmethod
    @contextlib.contextmanager
    def called_from(cls, mode: Mode, is_on_host: Callable[[torch.Tensor], bool]) -> Iterator[None]:
        cls._suspended.append((mode, is_on_host))
        try:
            yield
        finally:
            cls._suspended.pop()

    @classmethod
    def _chooser(cls, name: str) -> Kernel:
        def choose(*args: Any, **named: Any) -> Any:
            tensors, kernels = tensors_in([args, named]), cls._kernels[name]
            if cls._suspended:
                keys = ["CPU" if all(map(cls._suspended[-1][1], tensors)) else "CUDA"]
            else:  # the task's own code, whose tensors are not told apart
                keys = ["CUDA", "CPU"]
            for key in (*keys, *_ANY_DEVICE):
                if key in kernels:
                    return kernels[key](*args, **named)
            raise NotImplementedError(
                f"Could not run '{name}' with arguments from the '{keys[0]}' backend"
            )

        return choose

    @classmethod
    def _resuming(cls, kernel: Kernel) -> Kernel:
        def resumed(*args: Any, **named: Any) -> Any:
            modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
            if not cls._suspended or cls._suspended[-1][0] in modes:
                return kernel(*args, **named)
            with cls._suspended[-1][0]:
                return kernel(*args, **named)

        return resumed


def _is_torchs_own(kernel: Kernel) -> bool:
    """Its decompositions, and not the wrapper that `custom_op` puts around a user's function."""
    module = getattr(kernel, "__module__", None) or ""
    return module.startswith("torch.") and module != "torch._library.custom_ops"
