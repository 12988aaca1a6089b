"""How a run ends, and the one place that decides whether a failure is the submission's."""

import enum
import errno
import re
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.host.sandbox.callers import PACKAGE
from hipsmith.results import Finding, Record
from hipsmith.toolchain.cache import require_room

MESSAGE_LIMIT = 4000  # characters; a failed build's exception holds the compiler's whole output

# Torch and the loader tell these causes only in words.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM, errno.EMFILE)
_NO_MEMORY = re.compile(r"can't allocate memory|std::bad_alloc|can't start new thread")
_NO_GPU_BUILD = re.compile(
    r"not compiled with CUDA|dummy base class|PyTorch is not linked with support for cuda"
    r"|Cannot initialize CUDA without ATen_cuda"
    r"|'torch\._C[\w.]*' has no attribute '_(?:cuda|cublas|hip|miopen|rocm)"
)
_NO_LIBRARY = re.compile(r"^(?:/usr/\S*/|/opt/\S*/)?lib[^/\s]+: cannot open shared object file")


class Outcome(enum.Enum):
    PASSED = enum.auto()

    # The submission's fault, and exit 1. Of several, the first names the run.
    COMPILE_FAILED = enum.auto()
    REFUSED = enum.auto()  # by a rule of the server's
    WRONG = enum.auto()  # a wrong output, an exception, or a fault that the sanitizer found
    CRASHED = enum.auto()
    TIMED_OUT = enum.auto()

    # Exit 3.
    TOO_SLOW_HERE = enum.auto()  # which says nothing about its time on the server
    CANNOT_JUDGE = enum.auto()


_BY_KIND = {
    "compile": Outcome.COMPILE_FAILED,
    "rule": Outcome.REFUSED,
    "crash": Outcome.CRASHED,
    "gpu-fault": Outcome.CRASHED,
    "timeout": Outcome.TIMED_OUT,
}


class TooSlowError(CannotJudgeError):
    """This machine's CPU did not finish a GPU's work in time."""


class WorkerStopped(Exception):
    """A worker is gone. `outcome` is as much as can be told without looking at its stack."""

    def __init__(self, cause: str, outcome: Outcome, trace: str = "") -> None:
        super().__init__(cause)
        self.outcome = outcome
        self.trace = trace  # faulthandler's stacks, innermost frame first


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    message: str
    finding: Finding | None = None  # None: it is not the submission's fault


def outcome_of(record: Record) -> Outcome:
    if not record.failed:
        return Outcome.PASSED if record.passed else Outcome.CANNOT_JUDGE
    kinds = {each.kind for each in record.findings if each.severity == "error"}
    outcomes = (_BY_KIND.get(kind, Outcome.WRONG) for kind in kinds)
    return min(outcomes, key=lambda each: each.value, default=Outcome.WRONG)


def classify(
    error: BaseException,
    submission: Path,
    missing_here: Callable[[BaseException], str | None] = lambda _: None,
) -> Failure:
    """What an exception or a worker's end means. `missing_here` tells what only a server has."""
    file, line = str(submission), line_in(error, submission)
    if isinstance(error, WorkerStopped):
        return _classify_stop(error, submission)
    if isinstance(error, CannotJudgeError):
        is_slow = isinstance(error, TooSlowError)
        return Failure(Outcome.TOO_SLOW_HERE if is_slow else Outcome.CANNOT_JUDGE, str(error))
    if isinstance(error, SubmissionError):
        try:
            if error.kind == "compile":
                require_room()
        except CannotJudgeError as full:
            return Failure(Outcome.CANNOT_JUDGE, str(full))
        place = (error.file, error.line) if error.file else (file, line)
        return _blamed(Finding(error.kind, "error", error.message, *place))
    if missing := _missing(error) or missing_here(error):
        return Failure(Outcome.CANNOT_JUDGE, f"{file}:{line}: {missing}" if line else missing)
    if line is not None or isinstance(error, SyntaxError):
        is_unreadable = isinstance(error, SyntaxError) and error.filename in (None, file)
        kind = "rule" if is_unreadable else "exception"
        return _blamed(Finding(kind, "error", describe_exception(error), file, line))
    traceback.print_exception(error)
    return Failure(Outcome.CANNOT_JUDGE, f"hipsmith itself failed with {describe_exception(error)}")


def is_out_of_room(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return bool(_NO_MEMORY.search(str(error)))
    return isinstance(error, MemoryError) or (
        isinstance(error, OSError) and error.errno in _NO_ROOM
    )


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


def _blamed(finding: Finding) -> Failure:
    outcome = _BY_KIND.get(finding.kind, Outcome.WRONG)
    return Failure(outcome, finding.message.partition("\n")[0], finding)


def _missing(error: BaseException) -> str | None:
    if isinstance(error, OSError) and _NO_LIBRARY.search(str(error)):
        return f"the server may have a library that this machine lacks: {error}"
    if _NO_GPU_BUILD.search(str(error)):
        return f"this needs a torch that is built for a GPU: {describe_exception(error)}"
    if is_out_of_room(error):
        return f"this machine ran out of room: {describe_exception(error)}"
    return None


def _classify_stop(stop: WorkerStopped, submission: Path) -> Failure:
    if stop.outcome is Outcome.CANNOT_JUDGE:
        return Failure(stop.outcome, f"the worker {stop}")
    frame = re.search(rf'{re.escape(_in_trace(submission))}", line (\d+)', stop.trace)
    file, line = str(submission), int(frame[1]) if frame else None
    message = f"the submission {stop}"
    if stop.outcome is Outcome.CRASHED:
        return _blamed(Finding("crash", "error", message, file, line))
    # Frames of ours below the submission's are at work that a GPU would have done.
    below = stop.trace[: frame.start()].rpartition("\n\n")[2] if frame else stop.trace
    if stop.outcome is Outcome.TOO_SLOW_HERE and _in_trace(PACKAGE) in below:
        cause = f"a GPU for work that on this CPU {stop}; a larger --timeout may do"
        return Failure(stop.outcome, f"{file}:{line}: {cause}" if line else cause)
    advice = "Look for an endless loop or a wait. A call's limit is --timeout."
    return _blamed(Finding("timeout", "error", message, file, line, advice))


def _in_trace(path: Path | str) -> str:
    """As faulthandler writes it, in ASCII."""
    return f'File "{path}'.encode("ascii", "backslashreplace").decode()
