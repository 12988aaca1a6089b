"""Undoing what terminals, shells and editors do to output on its way into a file."""

import codecs
import contextlib
import re

from hipsmith.errors import UsageError
from hipsmith.files import decode_text

MAX_LINES = 100_000
_LONGEST_LINE = 2000  # nothing that is parsed is longer; a line's end is kept, for its quote
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(=>][0B]?)")
_COMMENT = re.compile(r"^\s*(?:(?://|#)[/#]* ?)+")
_POWERSHELL_PREFIX = re.compile(r"^\S*popcorn\S* : ")  # put before a program's first error line
_LOOKALIKES = str.maketrans({"\ufe0f": None, "\ufeff": None, "\xa0": " ", "\u03bc": "µ"})
_CONSOLE_CODE_PAGES = ("cp437", "cp850", "cp1252")


def clean_lines(data: bytes) -> list[str]:
    """The lines as the client printed them, less Markdown's `#` and any comment marks."""
    text, lines = _ESCAPES.sub("", _decode(data)), []
    if text.count("\n") > MAX_LINES:
        raise UsageError(f"is longer than the limit of {MAX_LINES:,} lines")
    for line in text.split("\n"):
        if len(line) > _LONGEST_LINE:
            line = f"{line[: _LONGEST_LINE // 2]}…{line[-_LONGEST_LINE // 2 :]}"
        line = _repair(line).translate(_LOOKALIKES)
        lines.append(_POWERSHELL_PREFIX.sub("", _COMMENT.sub("", line)).rstrip())
    return lines


def _decode(data: bytes) -> str:
    """One stray byte in a program's output must not turn the rest into Windows-1252."""
    is_utf8 = any(sign.encode() in data for sign in "⏱✅❌")
    if not is_utf8 or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            return decode_text(data)
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="replace"))


def _repair(line: str) -> str:
    """Windows PowerShell reads a program's UTF-8 in the console's code page: µ becomes ┬╡."""
    if not line.isascii():
        for page in _CONSOLE_CODE_PAGES:
            # Windows passes on the bytes that a code page leaves undefined; Python does not.
            with contextlib.suppress(UnicodeError):
                return b"".join(
                    char.encode("latin-1" if "\x80" <= char <= "\x9f" else page) for char in line
                ).decode()
    return line
