"""The session's end of a worker: starting it, asking it, limiting its time and ending it."""

import codecs
import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Pipe, wait
from typing import Any

import psutil

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.run.backend import Machine
from hipsmith.run.guardian import SIGNAL_BASE
from hipsmith.run.messages import Load, Reply, Request, Start, Step

TICK = 0.25  # seconds between looks at the clock
GRACE = 2.0  # lets the emulator's own limit fire first, since it can name the instruction
PATIENCE = 10.0  # for a dying worker, whose GPU driver may take a while to let go
LOG_LIMIT = 64 * 1024  # characters of a submission's output that are passed on


class WorkerStopped(Exception):
    """The worker crashed or ran out of time, and is gone."""

    def __init__(self, step: Step, cause: str, trace: str, *, timed_out: bool) -> None:
        super().__init__(f"{cause} while {step.doing}")
        self.step = step
        self.trace = trace  # faulthandler's stacks, innermost frame first
        self.timed_out = timed_out


class WorkerProcess:
    """One worker. It starts importing torch at once, while the caller does other things."""

    def __init__(self, start: Start, log: Callable[[str], None]) -> None:
        self._start, self._log = start, log
        self._machine: Machine | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._logged, self._unfinished_line = 0, ""
        self._channel, channel = Pipe()
        self._trace, trace = os.pipe()
        self._output, output = os.pipe()
        passed = (channel.fileno(), trace)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "hipsmith.run.guardian", *map(str, passed)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=passed,
            start_new_session=True,  # Ctrl-C is for the session, which then ends the worker
        )
        channel.close()
        os.close(trace)
        os.close(output)
        self._channel.send(start)

    @property
    def is_alive(self) -> bool:
        return not self._channel.closed and self._process.poll() is None

    def machine(self) -> Machine:
        """Wait until the worker is ready."""
        if self._machine is None:
            try:
                self._machine = self._exchange(None)
            except WorkerStopped as stop:
                raise CannotJudgeError(f"the worker {stop}") from stop
        return self._machine

    def ask(self, request: Request) -> Reply:
        self.machine()
        if isinstance(request, Load):
            self._logged = 0
        reply: Reply = self._exchange(request)
        if reply.needs_restart:
            self.close()
        return reply

    def close(self) -> None:
        """End the worker and all that it started, and wait until they are gone."""
        if self._channel.closed:
            return
        self._channel.close()
        self._process.communicate()  # closes the guardian's lifeline
        os.close(self._trace)
        os.close(self._output)

    def _exchange(self, request: Request | None) -> Any:
        step = Step("starting", is_submission=False)
        try:
            if request is not None:
                self._channel.send(request)
            while self._await_message(step):
                message = self._channel.recv()
                if isinstance(message, HipsmithError):
                    raise message
                if not isinstance(message, Step):
                    return message
                step = message
            cause = f"did not finish within {self._limit(step):g} s"
            raise WorkerStopped(step, cause, self._ask_for_trace(), timed_out=True)
        except (EOFError, ConnectionError):
            stop = WorkerStopped(step, self._cause_of_end(), self._read_trace(0), timed_out=False)
            self._flush_output()
            self.close()
            raise stop from None
        except BaseException:
            self.close()  # it may be in mid-request, and would answer the wrong one
            raise

    def _limit(self, step: Step) -> float:
        options, workspace = self._start.options, self._start.workspace
        phase = max(workspace.test_timeout, workspace.benchmark_timeout, options.timeout)
        return options.timeout if step.is_submission else phase

    def _await_message(self, step: Step) -> bool:
        """Pass output on until a message comes. False means that the step's time ran out."""
        looked = time.monotonic()
        deadline = looked + self._limit(step) + GRACE
        last_deadline = looked + self._limit(Step("", is_submission=False)) + GRACE
        while True:
            ready = wait([self._channel, self._output], TICK)
            if self._channel in ready:
                self._flush_output()
                return True
            if ready:
                self._relay_output()
            now = time.monotonic()
            if now - looked >= TICK:
                # A long gap means that this process was suspended, not that the worker was slow.
                if now - looked > GRACE or self._is_compiling():
                    deadline = min(deadline + now - looked, last_deadline)
                looked = now
                if now > deadline:
                    return False

    def _is_compiling(self) -> bool:
        """Is any process busy that the worker started? A build is not the submission's time."""
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                is_busy = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
                if is_busy and process.ppid() != self._process.pid:
                    return True
        return False

    def _relay_output(self) -> None:
        """Pass on whole lines of what the worker printed, up to the limit."""
        text = self._decoder.decode(os.read(self._output, LOG_LIMIT))
        if self._logged >= LOG_LIMIT:
            return
        text = text[: LOG_LIMIT - self._logged]
        self._logged += len(text)
        if self._logged >= LOG_LIMIT:
            text += f"\n[the output was cut after {LOG_LIMIT:,} characters]\n"
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in lines:
            self._log(line)

    def _flush_output(self) -> None:
        if wait([self._output], 0):
            self._relay_output()  # one read empties a pipe
        if self._unfinished_line:
            self._log(self._unfinished_line)
            self._unfinished_line = ""

    def _ask_for_trace(self) -> str:
        self._process.send_signal(signal.SIGUSR1)
        return self._read_trace(1.0)

    def _read_trace(self, patience: float) -> str:
        trace = b""
        while wait([self._trace], patience) and (part := os.read(self._trace, LOG_LIMIT)):
            trace, patience = trace + part, min(patience, 0.05)
        return trace.decode(errors="replace")

    def _cause_of_end(self) -> str:
        try:
            status = self._process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            return "closed the worker's connection"
        number = -status if status < 0 else status - SIGNAL_BASE
        if number not in set(signal.Signals):
            return f"ended the process with exit code {status}"
        hint = ", as when memory runs out" if number == signal.SIGKILL else ""
        return f"crashed with {signal.Signals(number).name} ({signal.strsignal(number)}{hint})"
