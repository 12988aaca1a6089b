"""A worker's limits: the time of each step and of its whole phase, and its number of processes.

The server limits a phase, build and import included. Emulating is no part of that time, so the
session looks at the worker a few times a second, and counts what would take the server as long.
"""

import contextlib
import time

import psutil

from hipsmith.results.record import Phase
from hipsmith.run.capabilities import BACKENDS
from hipsmith.run.messages import IMPORTING, Start, Step
from hipsmith.run.options import Options
from hipsmith.run.outcome import Outcome

TICK = 0.25  # seconds between looks
GRACE = 2.0  # lets the emulator's own limit fire first, since it can name the instruction
OWN_STEP_SECONDS = 600.0  # at least, for a step of the task's or of ours
EARLY_BUILD_SECONDS = 120.0  # for which the server runs a file before each phase, to build it
_OWN_PROCESSES = 4  # the fork server, the builder, the worker and the maker of its fixtures
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class Limits:
    def __init__(self, start: Start, phase: Phase) -> None:
        workspace, self._options = start.workspace, start.options
        self._uses_gpu = BACKENDS[start.options.backend].uses_gpu
        self._phase = phase
        self._phase_seconds = {
            "test": workspace.test_timeout,
            "benchmark": workspace.benchmark_timeout,
            "ranked": workspace.ranked_timeout,
        }[phase]
        self._longest = max(OWN_STEP_SECONDS, self._phase_seconds, self._options.timeout)
        self._spent = 0.0  # of the phase, without builds
        self._building = 0.0
        self._looked, self._cpu_seconds = time.monotonic(), 0.0
        self.begin(Step("starting"))

    def begin(self, step: Step) -> None:
        now = time.monotonic()
        self._step, self._limit = step, self._limit_of(step)
        self._deadline, self._last_deadline = now + self._limit + GRACE, now + self._longest + GRACE
        if now - self._looked > 2 * TICK:  # the worker had no request meanwhile
            self._looked = now

    def until_next_look(self) -> float:
        return max(self._looked + TICK - time.monotonic(), 0)

    def look(self, guardian: int, worker: psutil.Process | None) -> tuple[str, Outcome] | None:
        """The limit that has been broken, if any."""
        now = time.monotonic()
        if (elapsed := now - self._looked) < TICK:
            return None
        self._looked, others = now, []
        if self._step.is_submission:
            with contextlib.suppress(psutil.Error):
                others = psutil.Process(guardian).children(recursive=True)
        is_building = any(_is_busy(each) for each in others if each != worker)
        if len(others) > self._options.most_processes + _OWN_PROCESSES:
            return f"had over {self._options.most_processes} processes", Outcome.CANNOT_JUDGE
        # A long gap means that this process was suspended, not that the worker was slow.
        if elapsed > GRACE or is_building:
            self._deadline = min(self._deadline + elapsed, self._last_deadline)
            self._building += elapsed if elapsed <= GRACE else 0
        elif self._step.is_submission and worker and (self._uses_gpu or self._is_waiting(worker)):
            self._spent += elapsed
        if self._spent > self._phase_seconds:
            return f"used up {self._describe_phase()}", Outcome.TIMED_OUT
        if now > self._deadline:
            outcome = Outcome.TIMED_OUT if self._uses_gpu else Outcome.TOO_SLOW_HERE
            return f"did not finish within {self._limit:g} s", outcome
        return None

    def doubt(self, server_build_seconds: float) -> str | None:
        """Why the phase may not fit with its builds, whose time on the server is not known."""
        builds = max(self._building, server_build_seconds)
        if self._spent + builds - EARLY_BUILD_SECONDS <= self._phase_seconds:
            return None
        return (
            f"the server's compiler, to see whether builds of about {builds:.0f} s fit in "
            f"{self._describe_phase()} and the {EARLY_BUILD_SECONDS:g} s before it"
        )

    def _limit_of(self, step: Step) -> float:
        timeout = self._options.timeout
        if step == IMPORTING and timeout >= Options.timeout:  # a shorter one is the user's wish
            return self._phase_seconds
        return timeout if step.is_submission else self._longest

    def _is_waiting(self, worker: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            before, self._cpu_seconds = self._cpu_seconds, sum(worker.cpu_times()[:2])
            return self._cpu_seconds - before < TICK / 10 and not _is_busy(worker)
        return False

    def _describe_phase(self) -> str:
        return f"the {self._phase_seconds} s of the server's {self._phase} phase"


def _is_busy(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.status() in _BUSY
    return False
