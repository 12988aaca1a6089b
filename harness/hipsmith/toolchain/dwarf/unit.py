"""A compilation unit's entries, of which only the inlined calls matter."""

import struct
from collections.abc import Iterator
from typing import Any

from hipsmith.toolchain.dwarf.line_table import Location, Position, read_line_table
from hipsmith.toolchain.dwarf.reader import ADDRESS, ADDRESS_INDICES, CONSTANT, RANGES_INDEX, Reader

Attributes = dict[int, tuple[int, Any]]  # form and value

_INLINED_CALL = 0x1D
_LINE_TABLE, _LOW, _HIGH, _FOLDER, _RANGES = 0x10, 0x11, 0x12, 0x1B, 0x55
_CALL_COLUMN, _CALL_FILE, _CALL_LINE, _ADDRESS_BASE, _RANGES_BASE = 0x57, 0x58, 0x59, 0x73, 0x74
# Items of a range list. Those before _OFFSET_PAIR give their addresses by index.
_NEW_BASE, _BEGIN_AND_END, _OFFSET_PAIR = (1, 5), (2, 6), 4


class Unit:
    """One compilation unit, read from where `info` stands."""

    def __init__(self, info: Reader) -> None:
        self._info, self._sections = info, info.sections
        self._end = info.fixed(4) + info.at
        self._version = info.fixed(2)
        info.at += 2 * (self._version >= 5)
        self._shapes = _read_abbreviations(Reader(info.sections, ".debug_abbrev", info.fixed(4)))
        info.at += self._version < 5
        _, _, self._root = self._entry(info.unsigned())
        folder = (
            info.text(*self._root[_FOLDER]) if self._version < 5 and _FOLDER in self._root else ""
        )
        table = Reader(info.sections, ".debug_line", self._root[_LINE_TABLE][1])
        self._files, self.lines = read_line_table(table, folder)

    def inlined_calls(self) -> Iterator[tuple[int, int, Location]]:
        info = self._info
        stack: list[Location] = [()]
        while info.at < self._end:
            if not (code := info.unsigned()):
                stack.pop()
                continue
            tag, has_children, entry = self._entry(code)
            calls = stack[-1]
            if tag == _INLINED_CALL:
                file, line, column = (
                    entry.get(each, (0, 0))[1] for each in (_CALL_FILE, _CALL_LINE, _CALL_COLUMN)
                )
                calls = (Position(self._files[file], line, column), *calls)
                yield from ((begin, end, calls) for begin, end in self._ranges(entry))
            if has_children:
                stack.append(calls)

    def _entry(self, code: int) -> tuple[int, bool, Attributes]:
        tag, has_children, fields = self._shapes[code]
        read = self._info.value
        values = {
            name: (form, constant if form == CONSTANT else read(form))
            for name, form, constant in fields
        }
        return tag, has_children, values

    def _address(self, form: int, value: int) -> int:
        if form == ADDRESS:
            return value
        at = self._root[_ADDRESS_BASE][1] + 8 * value
        return int(struct.unpack_from("<Q", self._sections[".debug_addr"], at)[0])

    def _ranges(self, entry: Attributes) -> Iterator[tuple[int, int]]:
        if _RANGES in entry:
            base = self._address(*self._root.get(_LOW, (ADDRESS, 0)))
            read = self._range_list if self._version >= 5 else self._range_pairs
            yield from read(base, *entry[_RANGES])
        elif _LOW in entry:
            low, (form, high) = self._address(*entry[_LOW]), entry[_HIGH]
            is_address = form == ADDRESS or form in ADDRESS_INDICES
            yield low, self._address(form, high) if is_address else low + high

    def _range_pairs(self, base: int, form: int, at: int) -> Iterator[tuple[int, int]]:
        pairs = Reader(self._sections, ".debug_ranges", at)
        while (pair := (pairs.fixed(8), pairs.fixed(8))) != (0, 0):
            if pair[0] == 2**64 - 1:
                base = pair[1]
            else:
                yield base + pair[0], base + pair[1]

    def _range_list(self, base: int, form: int, at: int) -> Iterator[tuple[int, int]]:
        items = Reader(self._sections, ".debug_rnglists", at)
        if form == RANGES_INDEX:
            table = self._root[_RANGES_BASE][1]
            items.at = table + 4 * at
            items.at = table + items.fixed(4)
        while kind := items.fixed(1):
            if kind == _OFFSET_PAIR:
                yield base + items.unsigned(), base + items.unsigned()
                continue
            form = ADDRESS if kind > _OFFSET_PAIR else ADDRESS_INDICES[0]
            begin = self._address(form, items.value(form))
            if kind in _NEW_BASE:
                base = begin
            elif kind in _BEGIN_AND_END:
                yield begin, self._address(form, items.value(form))
            else:
                yield begin, begin + items.unsigned()


def _read_abbreviations(table: Reader) -> dict[int, tuple[int, bool, list[tuple[int, int, int]]]]:
    shapes = {}
    while code := table.unsigned():
        tag, has_children, fields = table.unsigned(), bool(table.fixed(1)), []
        while (field := (table.unsigned(), table.unsigned())) != (0, 0):
            fields.append((*field, table.signed() if field[1] == CONSTANT else 0))
        shapes[code] = tag, has_children, fields
    return shapes
