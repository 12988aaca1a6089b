"""What happens during one import or one call of a submission."""

import dataclasses
import functools
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from hipsmith.emulator import Observer
from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.results.record import Finding


class Abort(BaseException):
    """Unwinds a submission past its `except Exception`. The cause is in `Activity.failure`."""


@dataclass
class Activity:
    submission: Path
    time_limit: float
    observers: Sequence[Observer] = ()

    findings: list[Finding] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)  # launched, in order
    outside: list[str] = field(default_factory=list)  # work that no kernel of the file did
    synchronized: bool = False  # the host waited for the GPU, which a timed call pays for
    stopped: bool = False  # a kernel did not run to its end, so nothing after it means anything
    failure: BaseException | None = None  # kept here, since files catch errors and fall back

    thread: int = field(default_factory=threading.get_ident)
    started: float = field(default_factory=time.monotonic)

    @property
    def time_left(self) -> float:
        return max(self.started + self.time_limit - time.monotonic(), 0.01)

    def line(self) -> int | None:
        """The line that the submission is executing."""
        frame = sys._getframe()
        while frame.f_code.co_filename != self._file_name:
            if frame.f_back is None:
                return None
            frame = frame.f_back
        return frame.f_lineno

    def add(self, finding: Finding) -> None:
        """Fold the repeats of a fault at one line."""
        for index, known in enumerate(self.findings):
            if _identity(known) == _identity(finding):
                self.findings[index] = dataclasses.replace(known, count=known.count + finding.count)
                return
        self.findings.append(finding)

    def did_outside(self, work: str) -> None:
        if work not in self.outside:
            self.outside.append(work)

    def abort(self, error: BaseException) -> NoReturn:
        if isinstance(error, HipsmithError) and error.file is None:
            error.file, error.line = str(self.submission), self.line()
        self.failure = self.failure or error
        raise Abort(str(error))

    def lack(self, what: str) -> NoReturn:
        self.abort(CannotJudgeError(f"{what} cannot be emulated; this file needs a GPU"))

    @functools.cached_property
    def _file_name(self) -> str:
        return str(self.submission)


def _identity(finding: Finding) -> tuple[object, ...]:
    # One decision puts the output in an input, however many lines then store to it.
    line = None if finding.kind == "input-modified" else finding.line
    return finding.kind, finding.severity, finding.file, line, finding.kernel, finding.advice
