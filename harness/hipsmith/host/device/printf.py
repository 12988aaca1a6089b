"""Prints what a kernel's `printf` calls left in `PrintedLines` (include/hipsmith/printf.h)."""

import ctypes
import re
import struct
from collections.abc import Iterator

import numpy as np

from hipsmith.emulator import Memory, Program

_SYMBOL = "_Z22hipsmith_printed_linesIN8hipsmith12PrintedLinesEE"
_RECORD_WORDS = 32
_LONGEST_TEXT = 4096
_CONVERSION = re.compile(
    r"%([-+ #0]*(?:\*|\d{0,3})(?:\.(?:\*|\d{0,3}))?)(hh|h|ll|l|z|j|t|L|)([%a-zA-Z])"
)
_BITS = {"hh": 8, "h": 16, "": 32}


def take_printed(program: Program) -> str:
    """The text since the last call, in the order of the threads that printed it."""
    try:
        address, size = program.symbol(_SYMBOL)
    except KeyError:
        return ""
    words = np.ctypeslib.as_array((ctypes.c_uint64 * (size // 8)).from_address(address))
    count, words[0] = int(words[0]), 0
    records = sorted(
        words[1:].reshape(-1, _RECORD_WORDS)[:count].tolist(), key=lambda each: each[0]
    )
    text = "".join(
        _format(_read_text(program.memory, pattern), iter(values[:given]), program.memory)
        for _, pattern, given, *values in records
    )
    if count > len(records):
        text += f"[{count - len(records):,} more calls of printf were dropped]\n"
    return text


def _format(pattern: str, values: Iterator[int], memory: Memory) -> str:
    def convert(match: re.Match[str]) -> str:
        if match[3] == "%":
            return "%"
        layout = re.sub(r"\*", lambda _: str(next(values, 0) % 1000), match[1])
        letter, value = _typed(next(values, 0), match[2], match[3], memory)
        return str(f"%{layout}{letter}" % value)

    return _CONVERSION.sub(convert, pattern)


def _typed(word: int, length: str, letter: str, memory: Memory) -> tuple[str, object]:
    """Python's letter for a conversion, and the value that the word's bits stand for."""
    bits = _BITS.get(length, 64)
    unsigned = word % 2**bits
    (real,) = struct.unpack("<d", word.to_bytes(8, "little"))
    if letter in "di":
        return "d", unsigned - (unsigned >> (bits - 1) << bits)
    if letter in "uoxX":
        return letter, unsigned
    if letter in "eEfFgG":
        return letter, real
    if letter == "s":
        return "s", _read_text(memory, word)
    return "s", {"a": real.hex(), "A": real.hex().upper(), "c": chr(word % 256)}.get(
        letter, hex(word)
    )


def _read_text(memory: Memory, address: int) -> str:
    if (allocation := memory.find(address)) is None:
        return f"(text at {address:#x})"
    data = ctypes.string_at(address, min(allocation.end - address, _LONGEST_TEXT))
    return data.partition(b"\0")[0].decode(errors="replace")
