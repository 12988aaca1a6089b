"""Sizes and field offsets of the types in LLVM IR, by the AMDGPU data layout."""

import re
from collections import deque
from typing import NamedTuple

_DEFINITION = re.compile(r'^(%"[^"]*"|%[\w.$-]+) = type (.*)$', re.MULTILINE)
_TOKEN = re.compile(r'%"[^"]*"|%[\w.$-]+|ptr addrspace\(\d+\)|<\{|\}>|\w+|[][<>{}]')
_SCALARS = {"half": 2, "bfloat": 2, "float": 4, "double": 8, "ptr": 8, "ptr addrspace(1)": 8}
_SCALARS |= {"ptr addrspace(3)": 4, "ptr addrspace(4)": 8, "ptr addrspace(5)": 4}
_SCALARS |= {"i1": 1, "i8": 1, "i16": 2, "i32": 4, "i64": 8}


class _Layout(NamedTuple):
    size: int
    alignment: int
    fields: tuple[tuple[int, int], ...] = ()


class TypeLayouts:
    def __init__(self, ir: str) -> None:
        self._definitions = dict(_DEFINITION.findall(ir))

    def fields(self, name: str) -> tuple[tuple[int, int], ...]:
        """Where each field of a named structure begins and ends; empty if that cannot be told."""
        try:
            return self._read(deque([name])).fields
        except (LookupError, ValueError):
            return ()

    def _read(self, tokens: deque[str]) -> _Layout:
        token = tokens.popleft()
        if token.startswith("%"):
            return self._read(deque(_TOKEN.findall(self._definitions[token])))
        if token in ("{", "<{"):
            return self._read_structure(tokens, packed=token == "<{")
        if token not in ("[", "<"):
            return _Layout(_SCALARS[token], _SCALARS[token])
        count, _ = int(tokens.popleft()), tokens.popleft()
        element, _ = self._read(tokens), tokens.popleft()
        if token == "[":
            return _Layout(count * element.size, element.alignment)
        size = 1 << (count * element.size - 1).bit_length()
        return _Layout(size, size)

    def _read_structure(self, tokens: deque[str], *, packed: bool) -> _Layout:
        fields, end, alignment = [], 0, 1
        while tokens[0] not in ("}", "}>"):
            field = self._read(tokens)
            if not packed:
                end += -end % field.alignment
                alignment = max(alignment, field.alignment)
            fields.append((end, end + field.size))
            end += field.size
        tokens.popleft()
        return _Layout(end + -end % alignment, alignment, tuple(fields))
