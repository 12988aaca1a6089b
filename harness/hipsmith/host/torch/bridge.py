"""What a submission's C++ asks of Python. `hipsmith::bridge` calls `dispatch` in this module."""

import ctypes
import functools
import operator
import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

from hipsmith.host.device.device import Device
from hipsmith.host.torch.storages import Storages, unwatched

_MEMORY_FORMATS = (torch.contiguous_format, torch.preserve_format)
_INVOKE = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
_SCHEMA_NAME = re.compile(r"\s*(?:\w+::)?(\w+)")


class Keywords(dict[str, Any]):
    """An argument in C++ that is a keyword argument in Python, such as a dtype."""


class Bridge:
    """Each public method is a name that the C++ side may send."""

    def __init__(self, device: Device, storages: Storages) -> None:
        self._device, self._storages = device, storages

    def dispatch(self, method: str, arguments: list[Any]) -> Any:
        return (_PLAIN.get(method) or getattr(self, method))(*arguments)

    def current_stream(self) -> int:
        return self._device.streams.current

    def method(self, tensor: torch.Tensor, name: str, arguments: list[Any]) -> Any:
        if name == "slice":
            return self._call(name, torch.ops.aten.slice, [tensor, *arguments])
        member = getattr(tensor, name)
        return self._call(name, member, arguments) if callable(member) else member

    def function(self, name: str, *arguments: Any) -> Any:
        return self._call(name, getattr(torch, name), list(arguments))

    def from_blob(
        self, address: int, sizes: list[int], strides: list[int], options: Keywords
    ) -> Any:
        dtype = options.get("dtype", torch.float32)
        with unwatched():
            steps = strides or torch.empty(sizes, device="meta").stride()
            span = 1 + sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
            data = (ctypes.c_char * (max(span, 1) * dtype.itemsize)).from_address(address)
            tensor = torch.frombuffer(data, dtype=dtype).as_strided(sizes, steps)
            if options.get("device") == "cuda":
                self._storages.on_host.discard(tensor.untyped_storage())
            return tensor

    def bind(
        self, name: str, entry: int, address: int, count: int, parameters: list[list[Any]]
    ) -> Any:
        names = [parameter[0] for parameter in parameters]
        defaults = {parameter[0]: parameter[1] for parameter in parameters if len(parameter) > 1}
        invoke = _INVOKE(entry)

        def function(*arguments: Any, **named: Any) -> Any:
            rest, values = names[len(arguments) :], defaults | named
            given = [*arguments, *(values[each] for each in rest if each in values)]
            if len(given) != count or not named.keys() <= set(rest):
                raise TypeError(f"{name}(): incompatible function arguments: it takes {count}")
            return invoke(address, given)

        function.__name__ = function.__qualname__ = name
        return function

    def add_operator(self, namespace: str, schema: str, function: Any) -> None:
        if function is not None and (name := _SCHEMA_NAME.match(schema)):
            function.default = function
            setattr(getattr(torch.ops, namespace), name[1], function)

    def integer(self, value: Any, bits: int, is_signed: bool) -> int:
        number, lowest = operator.index(value), -(2 ** (bits - 1)) if is_signed else 0
        if not lowest <= number < lowest + 2**bits:
            raise TypeError(f"incompatible function arguments: {number} does not fit {bits} bits")
        return number

    def tensor(self, value: Any) -> torch.Tensor:
        if isinstance(value, tuple):
            self.unsupported("a torch function that returns several tensors to C++")
        if not isinstance(value, torch.Tensor):
            raise TypeError(f"incompatible function arguments: {type(value).__name__} is no tensor")
        return value

    def options(self, dtype: torch.dtype | None, device: str | None) -> Keywords:
        return Keywords(
            {key: value for key, value in (("dtype", dtype), ("device", device)) if value}
        )

    def memory_format(self, number: int) -> Keywords:
        return Keywords(memory_format=_MEMORY_FORMATS[number])

    def fail(self, condition: str, *parts: Any) -> None:
        raise RuntimeError(_join(parts) or f"Expected {condition} to be true, but got false")

    def warn(self, _: str, *parts: Any) -> None:
        warnings.warn(_join(parts), stacklevel=2)

    def unsupported(self, what: str) -> None:
        self._device.invocation.unsupported(what)

    def _call(self, name: str, function: Callable[..., Any], arguments: list[Any]) -> Any:
        named: dict[str, Any] = {}
        for each in arguments:
            named |= each if isinstance(each, Keywords) else {}
        plain = [each for each in arguments if not isinstance(each, Keywords)]
        try:
            return function(*plain, **named)
        except TypeError:  # the header accepts any arguments, so torch's C++ might accept these
            self._device.invocation.unsupported(f"this form of torch's {name}() in C++")


_PLAIN: dict[str, Callable[..., Any]] = {
    "dtype": functools.partial(getattr, torch),
    "dtype_name": lambda dtype: str(dtype).removeprefix("torch."),
    "ellipsis": lambda: ...,
    "index": tuple,
    "set_attribute": setattr,
    "slice": slice,
    "tuple": lambda *items: items,
}


def _join(parts: tuple[Any, ...]) -> str:
    pieces = (", ".join(map(str, p.values())) if isinstance(p, Keywords) else str(p) for p in parts)
    return "".join(pieces)
