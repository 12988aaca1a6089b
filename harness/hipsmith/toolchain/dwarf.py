"""Where in the source each instruction comes from, by a code object's DWARF sections.

This reads only line tables and inlined calls. It lies on the path of every edit, where a general
reader such as pyelftools would take longer than the compiler's back end.
"""

import bisect
import posixpath
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

_INLINED_CALL = 0x1D
_LINE_TABLE, _LOW, _HIGH, _FOLDER, _RANGES = 0x10, 0x11, 0x12, 0x1B, 0x55
_CALL_COLUMN, _CALL_FILE, _CALL_LINE, _ADDRESS_BASE, _RANGES_BASE = 0x57, 0x58, 0x59, 0x73, 0x74
_FILE_NAME, _FILE_FOLDER = 1, 2

# Forms, which say how an attribute is stored.
_ADDRESS, _STRING, _SIGNED, _CONSTANT, _RANGES_INDEX = 0x01, 0x08, 0x0D, 0x21, 0x23
_ADDRESS_INDICES = (0x1B, 0x29, 0x2A, 0x2B, 0x2C)
_STRING_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
_BLOCKS = {0x03: 0x05, 0x04: 0x06, 0x09: 0x0F, 0x0A: 0x0B, 0x18: 0x0F}  # and their lengths' forms
_UNSIGNED = {0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23}
_WIDTHS = {
    0x19: 0,
    **dict.fromkeys((0x0B, 0x0C, 0x11, 0x25, 0x29), 1),
    **dict.fromkeys((0x05, 0x12, 0x26, 0x2A), 2),
    **dict.fromkeys((0x27, 0x2B), 3),
    **dict.fromkeys((0x06, 0x0E, 0x10, 0x13, 0x17, 0x1F, 0x28, 0x2C), 4),
    **dict.fromkeys((0x01, 0x07, 0x14, 0x20), 8),
    0x1E: 16,
}


class Position(NamedTuple):
    file: str
    line: int  # 0 for code that the compiler merged or made up
    column: int


Location = tuple[Position, ...]  # the inline stack, innermost first
Sections = Mapping[str, bytes]
Attributes = dict[int, tuple[int, Any]]  # form and value


def locate(sections: Sections, addresses: Sequence[int]) -> list[Location]:
    """The location of each of the sorted addresses: empty where there is none that can be read."""
    positions: list[Location] = [()] * len(addresses)
    callers: list[Location] = [()] * len(addresses)

    def paint(onto: list[Location], begin: int, end: int, location: Location) -> None:
        first, last = bisect.bisect_left(addresses, begin), bisect.bisect_left(addresses, end)
        onto[first:last] = [location] * (last - first)

    try:
        info = _Reader(sections, ".debug_info")
        while info.at < len(info.data):
            unit = _Unit(info)
            for begin, end, position in unit.lines:
                paint(positions, begin, end, (position,))
            for begin, end, calls in unit.inlined_calls():  # outer ones come first
                paint(callers, begin, end, calls)
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        pass  # a GPU runs the code whatever its debug sections hold
    return [own and own + calls for own, calls in zip(positions, callers, strict=True)]


class _Reader:
    def __init__(self, sections: Sections, name: str, at: int = 0) -> None:
        self.sections, self.data, self.at = sections, sections[name], at

    def fixed(self, width: int) -> int:
        self.at += width
        if self.at > len(self.data):
            raise ValueError("the section is cut short")
        return int.from_bytes(self.data[self.at - width : self.at], "little")

    def unsigned(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7

    def signed(self) -> int:
        start, value = self.at, self.unsigned()
        return value - (self.data[self.at - 1] >> 6 << 7 * (self.at - start))

    def string(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1].decode(errors="replace")

    def value(self, form: int) -> Any:
        if form in _WIDTHS:
            return self.fixed(_WIDTHS[form])
        if form in _UNSIGNED:
            return self.unsigned()
        if form in _BLOCKS:
            return self.fixed(self.value(_BLOCKS[form]))
        return {_STRING: self.string, _SIGNED: self.signed}[form]()

    def text(self, form: int, value: Any) -> Any:
        """The string that a value stands for, if it is one."""
        section = _STRING_SECTIONS.get(form)
        return _Reader(self.sections, section, value).string() if section else value


class _Unit:
    """One compilation unit, read from where `info` stands."""

    def __init__(self, info: _Reader) -> None:
        self._info, self._sections = info, info.sections
        self._end = info.fixed(4) + info.at
        self._version = info.fixed(2)
        info.at += 2 * (self._version >= 5)
        self._shapes = _read_abbreviations(_Reader(info.sections, ".debug_abbrev", info.fixed(4)))
        info.at += self._version < 5
        _, _, self._root = self._entry(info.unsigned())
        folder = (
            info.text(*self._root[_FOLDER]) if self._version < 5 and _FOLDER in self._root else ""
        )
        table = _Reader(info.sections, ".debug_line", self._root[_LINE_TABLE][1])
        self._files, self.lines = _read_line_table(table, folder)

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
            name: (form, constant if form == _CONSTANT else read(form))
            for name, form, constant in fields
        }
        return tag, has_children, values

    def _address(self, form: int, value: int) -> int:
        if form == _ADDRESS:
            return value
        at = self._root[_ADDRESS_BASE][1] + 8 * value
        return int(struct.unpack_from("<Q", self._sections[".debug_addr"], at)[0])

    def _ranges(self, entry: Attributes) -> Iterator[tuple[int, int]]:
        if _RANGES in entry:
            base = self._address(*self._root.get(_LOW, (_ADDRESS, 0)))
            read = self._range_list if self._version >= 5 else self._range_pairs
            yield from read(base, *entry[_RANGES])
        elif _LOW in entry:
            low, (form, high) = self._address(*entry[_LOW]), entry[_HIGH]
            is_address = form == _ADDRESS or form in _ADDRESS_INDICES
            yield low, self._address(form, high) if is_address else low + high

    def _range_pairs(self, base: int, form: int, at: int) -> Iterator[tuple[int, int]]:
        pairs = _Reader(self._sections, ".debug_ranges", at)
        while (pair := (pairs.fixed(8), pairs.fixed(8))) != (0, 0):
            if pair[0] == 2**64 - 1:
                base = pair[1]
            else:
                yield base + pair[0], base + pair[1]

    def _range_list(self, base: int, form: int, at: int) -> Iterator[tuple[int, int]]:
        items = _Reader(self._sections, ".debug_rnglists", at)
        if form == _RANGES_INDEX:
            table = self._root[_RANGES_BASE][1]
            items.at = table + 4 * at
            items.at = table + items.fixed(4)
        while kind := items.fixed(1):
            if kind == 4:  # two offsets from the base
                yield base + items.unsigned(), base + items.unsigned()
                continue
            form = _ADDRESS if kind > 4 else _ADDRESS_INDICES[0]
            begin = self._address(form, items.value(form))
            if kind in (1, 5):
                base = begin
            elif kind in (2, 6):
                yield begin, self._address(form, items.value(form))
            else:
                yield begin, begin + items.unsigned()


def _read_abbreviations(table: _Reader) -> dict[int, tuple[int, bool, list[tuple[int, int, int]]]]:
    shapes = {}
    while code := table.unsigned():
        tag, has_children, fields = table.unsigned(), bool(table.fixed(1)), []
        while (field := (table.unsigned(), table.unsigned())) != (0, 0):
            fields.append((*field, table.signed() if field[1] == _CONSTANT else 0))
        shapes[code] = tag, has_children, fields
    return shapes


def _read_line_table(
    table: _Reader, folder: str
) -> tuple[list[str], list[tuple[int, int, Position]]]:
    end = table.fixed(4) + table.at
    version = table.fixed(2)
    table.at += 2 * (version >= 5)
    start = table.fixed(4) + table.at
    step = table.fixed(1)
    table.at += 1 + (version >= 4)
    line_base, line_range, first_special = struct.unpack_from("<bBB", table.data, table.at)
    operand_counts = table.data[table.at + 2 :][:first_special]
    table.at += 2 + first_special
    files = _read_files(table) if version >= 5 else _read_old_files(table, folder)

    spans: list[tuple[int, int, Position]] = []
    table.at, address, file, line, column = start, 0, 1, 1, 0
    begin, position = 0, None
    while table.at < end:
        code = table.data[table.at]
        table.at += 1
        ends = False
        if code >= first_special:
            words, lines = divmod(code - first_special, line_range)
            address, line = address + step * words, line + line_base + lines
        elif code == 0:
            following = table.unsigned() + table.at
            kind = table.fixed(1)
            address, ends = table.fixed(8) if kind == 2 else address, kind == 1
            table.at = following
        elif code == 2:
            address += step * table.unsigned()
        elif code == 3:
            line += table.signed()
        elif code == 4:
            file = table.unsigned()
        elif code == 5:
            column = table.unsigned()
        elif code == 8:
            address += step * ((255 - first_special) // line_range)
        elif code == 9:
            address += table.fixed(2)
        else:
            for _ in range(operand_counts[code]):
                table.unsigned()
        if code >= first_special or code == 1 or ends:
            if position:
                spans.append((begin, address, position))
            begin, position = address, None if ends else Position(files[file], line, column)
        if ends:
            address, file, line, column = 0, 1, 1, 0
    return files, spans


def _read_files(table: _Reader) -> list[str]:
    def rows() -> list[dict[int, Any]]:
        fields = [(table.unsigned(), table.unsigned()) for _ in range(table.fixed(1))]
        count = min(table.unsigned(), len(table.data))
        return [
            {kind: table.text(form, table.value(form)) for kind, form in fields}
            for _ in range(count)
        ]

    folders = [row[_FILE_NAME] for row in rows()]
    return [_path(folders, row.get(_FILE_FOLDER, 0), row[_FILE_NAME]) for row in rows()]


def _read_old_files(table: _Reader, folder: str) -> list[str]:
    folders, files = [folder, *iter(table.string, "")], [""]
    for name in iter(table.string, ""):
        index, _, _ = (table.unsigned() for _ in range(3))
        files.append(_path(folders, index, name))
    return files


def _path(folders: list[str], index: int, name: str) -> str:
    """The first folder is the compiler's own. Where that is `.`, names stay as they were given."""
    parts = (folders[0], folders[index] if index else ".")
    return posixpath.join(*(each for each in parts if each != "."), name)
