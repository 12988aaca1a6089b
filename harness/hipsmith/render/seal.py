"""A checksum in a generated file, which shows later whether somebody has edited it."""

import hashlib
import re

UNSEALED = "# hipsmith checksum: none"

_CHECKSUM = re.compile(r"^# hipsmith checksum: (\w*)$", re.MULTILINE)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def seal(text: str) -> str:
    """Fill in the first checksum line."""
    checksum = digest(_CHECKSUM.sub("", text, count=1))
    return _CHECKSUM.sub(f"# hipsmith checksum: {checksum}", text, count=1)


def is_untouched(text: str) -> bool:
    return _CHECKSUM.search(text) is not None and seal(text) == text
