"""Undoing what terminals, shells and editors do to output on its way into a file."""

import re

from hipsmith.errors import UsageError
from hipsmith.files import decode_text

MAX_LINES = 100_000
_LONGEST_LINE = 2000  # nothing that is parsed is longer; a line's end is kept, for its quote
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(=>][0B]?)")
_COMMENT = re.compile(r"^\s*(?:(?://|#)[/#]* ?)+")
_POWERSHELL_PREFIX = re.compile(r"^\S*popcorn\S* : ")  # put before a program's first error line
_LOOKALIKES = str.maketrans(
    {"\ufe0f": None, "\ufeff": None, "\xa0": " ", "\u03bc": "µ", "\ufffd": "?"}
)
# The client's symbols as Windows PowerShell saves them, byte by byte in the console's code page.
_SYMBOLS = {
    "".join(bytes([byte]).decode(page, "ignore") or chr(byte) for byte in symbol.encode()): symbol
    for symbol in "⏱⚡🐌✅❌±µ–"
    for page in ("cp437", "cp850", "cp1252")
}
_GARBLED = re.compile("|".join(map(re.escape, _SYMBOLS)))


def clean_lines(data: bytes) -> list[str]:
    """The lines as the client printed them, less Markdown's `#` and any comment marks."""
    text, lines = _ESCAPES.sub("", decode_text(data)), []
    if text.count("\n") > MAX_LINES:
        raise UsageError(f"is longer than the limit of {MAX_LINES:,} lines")
    for line in text.split("\n"):
        if len(line) > _LONGEST_LINE:
            line = f"{line[: _LONGEST_LINE // 2]}…{line[-_LONGEST_LINE // 2 :]}"
        line = _GARBLED.sub(lambda garbled: _SYMBOLS[garbled[0]], line).translate(_LOOKALIKES)
        lines.append(_POWERSHELL_PREFIX.sub("", _COMMENT.sub("", line)).rstrip())
    return lines
