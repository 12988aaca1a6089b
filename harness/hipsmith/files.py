"""Reading files as people save them, and writing files so that a crash loses nothing."""

import os
import re
import uuid
from pathlib import Path

import webencodings

from hipsmith.errors import UsageError


def read_bytes(path: Path, *, limit: int) -> bytes:
    """Read a user's file, refusing one of more than `limit` bytes without reading it all."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}", file=str(path)) from error
    if len(data) > limit:
        raise UsageError(f"is larger than the limit of {limit:,} bytes", file=str(path))
    return data


def decode_text(data: bytes) -> str:
    """UTF-8, or what a byte order mark says, with newlines. A stray byte becomes U+FFFD."""
    text, _ = webencodings.decode(data, "utf-8")
    return re.sub(r"\r\n?", "\n", text)


def read_text(path: Path, *, limit: int) -> str:
    return decode_text(read_bytes(path, limit=limit))


def write_atomically(path: Path, data: bytes | str) -> None:
    """Replace `path` in one step: a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(data.encode() if isinstance(data, str) else data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot be written: {error.strerror}", file=str(path)) from error
