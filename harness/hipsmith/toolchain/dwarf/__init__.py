"""Where in the source each instruction comes from, by a code object's DWARF sections.

This reads only line tables and inlined calls. It lies on the path of every edit, where a general
reader such as pyelftools would take longer than the compiler's back end.
"""

import bisect
import struct
from collections.abc import Sequence

from hipsmith.toolchain.dwarf.line_table import Location, Position
from hipsmith.toolchain.dwarf.reader import Reader, Sections
from hipsmith.toolchain.dwarf.unit import Unit

__all__ = ["Location", "Position", "locate"]


def locate(sections: Sections, addresses: Sequence[int]) -> list[Location]:
    """The location of each of the sorted addresses: empty where there is none that can be read."""
    positions: list[Location] = [()] * len(addresses)
    callers: list[Location] = [()] * len(addresses)

    def paint(onto: list[Location], begin: int, end: int, location: Location) -> None:
        first, last = bisect.bisect_left(addresses, begin), bisect.bisect_left(addresses, end)
        onto[first:last] = [location] * (last - first)

    try:
        info = Reader(sections, ".debug_info")
        while info.at < len(info.data):
            unit = Unit(info)
            for begin, end, position in unit.lines:
                paint(positions, begin, end, (position,))
            for begin, end, calls in unit.inlined_calls():  # outer ones come first
                paint(callers, begin, end, calls)
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        pass  # a GPU runs the code whatever its debug sections hold
    return [own and own + calls for own, calls in zip(positions, callers, strict=True)]
