"""Whether an exception is this machine's fault, and else at which line of a user's file it lies."""

import errno
import re
import traceback
from pathlib import Path

MESSAGE_LIMIT = 4000  # characters; a failed build's exception holds the compiler's whole output

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EMFILE)
_NO_MEMORY = re.compile(r"can't allocate memory|std::bad_alloc|can't start new thread")
_NO_GPU_BUILD = re.compile(
    r"not compiled with CUDA|dummy base class|PyTorch is not linked with support for cuda"
    r"|Cannot initialize CUDA without ATen_cuda"
    r"|'torch\._C[\w.]*' has no attribute '_(?:cuda|cublas|hip|miopen|rocm)"
)
_NO_LIBRARY = re.compile(r"^(?:/usr/\S*/|/opt/\S*/)?lib[^/\s]+: cannot open shared object file")

_TORCH_WORK = re.compile(r'host/\w+/(?:tensors|stand_ins)\.py", line \d+ in (?:__torch_|watched)')


def is_out_of_room(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return bool(_NO_MEMORY.search(str(error)))
    return isinstance(error, MemoryError) or (
        isinstance(error, OSError) and error.errno in _NO_ROOM
    )


def lack_behind(error: BaseException) -> str | None:
    """What this machine lacks, if that is what an exception says."""
    if is_out_of_room(error):
        return f"this machine ran out of room: {describe_exception(error)}"
    if isinstance(error, OSError) and _NO_LIBRARY.search(str(error)):
        return f"the server may have a library that this machine lacks: {error}"
    if _NO_GPU_BUILD.search(str(error)):
        return f"this needs a torch that is built for a GPU: {describe_exception(error)}"
    return None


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
    """The same from faulthandler's text."""
    match = re.search(rf"{re.escape(_frame_of(path))}(\d+)", trace)
    return int(match[1]) if match else None


def is_in_torch_on_cpu(trace: str, path: Path) -> bool:
    """Whether the innermost line of `path` waits for the CPU to do a GPU's work for torch."""
    return bool(_TORCH_WORK.search(trace.partition(_frame_of(path))[0]))


def _frame_of(path: Path) -> str:
    """As faulthandler writes it, in ASCII."""
    return f'File "{path}", line '.encode("ascii", "backslashreplace").decode()
