"""A launch's Python arguments as the bytes that the kernel takes, by the rules of Triton's own."""

import operator
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

Type = str | tuple["Type", ...]  # as Triton spells them: "*bf16", "i32", "constexpr"

_FLOATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_DESCRIPTOR = re.compile(r"tensordesc<([^[>]*)\[([^]]*)\]")


def pack(types: Sequence[Type], values: Sequence[Any]) -> list[bytes]:
    if len(types) != len(values):
        raise TypeError(f"the kernel takes exactly {len(types)} arguments ({len(values)} given)")
    flat = enumerate(_flatten(types, values))
    return [_bytes_of(kind, value, index) for index, (kind, value) in flat if kind != "constexpr"]


def _flatten(types: Sequence[Type], values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flatten(kind, value)
        elif descriptor := _DESCRIPTOR.match(kind):
            # Without hardware for descriptors, the kernel takes their fields, the layout twice.
            yield f"*{descriptor[1]}", value.base
            yield from (("i64", each) for each in (*value.shape, *value.strides))
            yield "i1", value.padding == "nan"
            if hasattr(value, "round_f32_to_tf32"):  # after Triton 3.6
                yield "i1", value.round_f32_to_tf32
            yield from (("i32", each) for each in value.shape)
            yield from (("i64", each) for each in value.strides)
        else:
            yield kind, value


def _bytes_of(kind: str, value: Any, index: int) -> bytes:
    if kind.startswith("*"):
        return _address(value, index).to_bytes(8, "little")
    if kind == "bf16":  # cut short, not rounded
        return _bytes_of("fp32", value, index)[2:]
    if kind in _FLOATS:
        (number,) = struct.unpack("d", struct.pack("d", value))  # refuses what is no number
        with np.errstate(over="ignore"):
            return np.array(number, _FLOATS[kind]).tobytes()
    size = max(int(kind[1:]) // 8, 1)
    return (operator.index(value) & (1 << 8 * size) - 1).to_bytes(size, "little")


def _address(value: Any, index: int) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    if not hasattr(value, "data_ptr"):
        raise TypeError("Pointer argument must be either uint64 or have data_ptr method")
    tensor = getattr(value, "base", value)  # of `triton.reinterpret`
    address = int(value.data_ptr())
    if address and isinstance(tensor, torch.Tensor) and not (tensor.is_cuda or tensor.is_pinned()):
        raise ValueError(
            f"Pointer argument (at {index}) cannot be accessed from Triton (cpu tensor?)"
        )
    return address
