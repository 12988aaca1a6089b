"""What happens during one import or one call of a submission."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from hipsmith.emulator import Observer
from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host.sandbox.callers import current_line
from hipsmith.results.record import Finding
from hipsmith.transfer import Transfer

_WORK = ("kernels", "outside", "transfers", "has_untimed_work", "allocations", "synchronized")


class Abort(BaseException):
    """Unwinds a submission past its `except Exception`. The cause is in `Invocation.failure`."""


@dataclass
class Invocation:
    submission: Path
    time_limit: float
    observers: Sequence[Observer] = ()

    findings: list[Finding] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)  # launched, in order
    instructions: int = 0  # that were emulated, which a replayed launch's are not
    outside: list[str] = field(default_factory=list)  # work that no kernel of the file did
    transfers: list[Transfer] = field(default_factory=list)  # the part of it that can be timed
    has_untimed_work: bool = False  # there is more
    allocations: int = 0  # calls of hipMalloc and hipFree
    garbage_reads: list[int | None] = field(default_factory=list)  # lines where Python took some
    synchronized: bool = False  # the host waited for the GPU, which a timed call pays for
    stopped: bool = False  # a kernel did not run to its end, so nothing after it means anything
    failure: BaseException | None = None  # kept here, since files catch errors and fall back

    started: float = field(default_factory=time.monotonic)
    _explained: list[tuple[BaseException, HipsmithError]] = field(default_factory=list)
    _note: str = ""
    _thread: int | None = None  # that runs it, while it runs

    @property
    def is_calling(self) -> bool:
        """Whether the current thread is the one that runs it."""
        return self._thread == threading.get_ident()

    @property
    def time_left(self) -> float:
        return max(self.started + self.time_limit - time.monotonic(), 0.01)

    def line(self) -> int | None:
        """The line that the submission is executing."""
        return current_line(str(self.submission))

    def add(self, finding: Finding) -> None:
        """Fold the repeats of a fault at one line."""
        if self._note:
            finding = dataclasses.replace(finding, message=f"{finding.message}, {self._note}")
        for index, known in enumerate(self.findings):
            if _identity(known) == _identity(finding):
                self.findings[index] = dataclasses.replace(known, count=known.count + finding.count)
                return
        self.findings.append(finding)

    def add_once(self, finding: Finding) -> None:
        """For a warning about this machine, which has no repeats to count."""
        if finding not in self.findings:
            self.findings.append(finding)

    def did_outside(self, work: str, transfer: Transfer | None = None) -> None:
        if work not in self.outside:
            self.outside.append(work)
        if transfer is None:
            self.has_untimed_work = True
        else:
            self.transfers.append(transfer)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._thread = threading.get_ident()
        try:
            yield
        finally:
            self._thread = None

    @contextlib.contextmanager
    def noting(self, note: str) -> Iterator[None]:
        """End the message of each finding with `note`."""
        before, self._note = self._note, note
        try:
            yield
        finally:
            self._note = before

    @contextlib.contextmanager
    def untimed(self) -> Iterator[None]:
        """For work that the time limit is not about, such as compiling."""
        started, began = self.started, time.monotonic()
        self.started = began
        try:
            yield
        finally:
            self.started = started + time.monotonic() - began

    @contextlib.contextmanager
    def aside(self, observers: Sequence[Observer]) -> Iterator[None]:
        """For a tuner's trials, which are no part of the call but for their faults."""
        before = {name: getattr(self, name) for name in ("observers", *_WORK)}
        blank = Invocation(self.submission, self.time_limit, observers)
        vars(self).update({name: getattr(blank, name) for name in before})
        try:
            with self.untimed():
                yield
        finally:
            vars(self).update(before)

    def explain(self, raised: BaseException, meaning: HipsmithError) -> None:
        """The submission may catch `raised`. If it does not, `meaning` is what to report."""
        self._explained.append((raised, self._placed(meaning)))

    def meaning_of(self, error: BaseException) -> HipsmithError | None:
        return next((meaning for raised, meaning in self._explained if raised is error), None)

    def abort(self, error: BaseException) -> NoReturn:
        if isinstance(error, HipsmithError):
            self._placed(error)
        self.failure = self.failure or error
        raise Abort(str(error))

    def cannot_judge(self, cause: str) -> NoReturn:
        """Between two invocations it is the task that asks, and gets a plain exception."""
        if self._thread is None:
            raise CannotJudgeError(cause)
        self.abort(CannotJudgeError(cause))

    def unsupported(self, what: str) -> NoReturn:
        self.cannot_judge(f"{what} cannot be emulated; this file needs a GPU")

    def _placed(self, error: HipsmithError) -> HipsmithError:
        if error.file is None:
            error.file, error.line = str(self.submission), self.line()
        return error


def _identity(finding: Finding) -> tuple[object, ...]:
    # One decision puts the output in an input, however many lines then store to it.
    line = None if finding.kind == "input-modified" else finding.line
    return finding.kind, finding.severity, finding.file, line, finding.kernel, finding.advice
