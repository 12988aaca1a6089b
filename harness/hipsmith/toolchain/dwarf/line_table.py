"""Runs the program that a line table is stored as."""

import posixpath
import struct
from typing import Any, NamedTuple

from hipsmith.toolchain.dwarf.reader import Reader

_FILE_NAME, _FILE_FOLDER = 1, 2
_EXTENDED, _COPY, _ADVANCE, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = range(6)
_CONSTANT_ADVANCE, _FIXED_ADVANCE = 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2  # after _EXTENDED


class Position(NamedTuple):
    file: str
    line: int  # 0 for code that the compiler merged or made up
    column: int


Location = tuple[Position, ...]  # the inline stack, innermost first


def read_line_table(
    table: Reader, folder: str
) -> tuple[list[str], list[tuple[int, int, Position]]]:
    """The files by number, and each range of addresses with its position."""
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
        elif code == _EXTENDED:
            following = table.unsigned() + table.at
            kind = table.fixed(1)
            address = table.fixed(8) if kind == _SET_ADDRESS else address
            ends = kind == _END_SEQUENCE
            table.at = following
        elif code == _ADVANCE:
            address += step * table.unsigned()
        elif code == _ADVANCE_LINE:
            line += table.signed()
        elif code == _SET_FILE:
            file = table.unsigned()
        elif code == _SET_COLUMN:
            column = table.unsigned()
        elif code == _CONSTANT_ADVANCE:
            address += step * ((255 - first_special) // line_range)
        elif code == _FIXED_ADVANCE:
            address += table.fixed(2)
        else:
            for _ in range(operand_counts[code]):
                table.unsigned()
        if code >= first_special or code == _COPY or ends:
            if position:
                spans.append((begin, address, position))
            begin, position = address, None if ends else Position(files[file], line, column)
        if ends:
            address, file, line, column = 0, 1, 1, 0
    return files, spans


def _read_files(table: Reader) -> list[str]:
    def rows() -> list[dict[int, Any]]:
        fields = [(table.unsigned(), table.unsigned()) for _ in range(table.fixed(1))]
        count = min(table.unsigned(), len(table.data))
        return [
            {kind: table.text(form, table.value(form)) for kind, form in fields}
            for _ in range(count)
        ]

    folders = [row[_FILE_NAME] for row in rows()]
    return [_path(folders, row.get(_FILE_FOLDER, 0), row[_FILE_NAME]) for row in rows()]


def _read_old_files(table: Reader, folder: str) -> list[str]:
    folders, files = [folder, *iter(table.string, "")], [""]
    for name in iter(table.string, ""):
        index, _, _ = (table.unsigned() for _ in range(3))
        files.append(_path(folders, index, name))
    return files


def _path(folders: list[str], index: int, name: str) -> str:
    """The first folder is the compiler's own. Where that is `.`, names stay as they were given."""
    parts = (folders[0], folders[index] if index else ".")
    return posixpath.join(*(each for each in parts if each != "."), name)
