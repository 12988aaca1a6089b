"""Finding the line of a user's file at which an exception or a crash happened."""

import re
import traceback
from pathlib import Path

MESSAGE_LIMIT = 4000  # characters; a failed build's exception holds the compiler's whole output


def describe_exception(error: BaseException) -> str:
    text = (error.msg if isinstance(error, SyntaxError) else str(error)).strip()
    if len(text) > MESSAGE_LIMIT:
        text = text[:MESSAGE_LIMIT] + " ..."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def line_in(error: BaseException, path: Path) -> int | None:
    """The innermost line of `path` that the exception passed through."""
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return error.lineno
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
    return lines[-1] if lines else None


def line_in_trace(trace: str, path: Path) -> int | None:
    """The same from faulthandler's text, which spells a path in ASCII."""
    name = str(path).encode("ascii", "backslashreplace").decode()
    match = re.search(rf'File "{re.escape(name)}", line (\d+)', trace)
    return int(match[1]) if match else None
