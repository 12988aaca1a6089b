"""Reads numbers and strings out of a debug section."""

from collections.abc import Mapping
from typing import Any

Sections = Mapping[str, bytes]

# Forms, which say how an attribute is stored.
ADDRESS, _STRING, _SIGNED, CONSTANT, RANGES_INDEX = 0x01, 0x08, 0x0D, 0x21, 0x23
ADDRESS_INDICES = (0x1B, 0x29, 0x2A, 0x2B, 0x2C)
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


class Reader:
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
        return Reader(self.sections, section, value).string() if section else value
