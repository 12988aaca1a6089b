"""The session's end of its workers: starting, asking and ending them, and limiting their time."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe, wait
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

import psutil

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.run.backends.interface import Machine
from hipsmith.run.messages import Fork, Prebuild, Reply, Request, Start, Step
from hipsmith.run.process.guardian import SIGNAL_BASE
from hipsmith.run.process.output import LOG_LIMIT, Output

TICK = 0.25  # seconds between looks at the clock
GRACE = 2.0  # lets the emulator's own limit fire first, since it can name the instruction
PATIENCE = 10.0  # for a dying worker, whose GPU driver may take a while to let go
STARTING = Step("starting", is_submission=False)
# No fault of a program's own raises these. They come from a user, a scheduler or the OOM killer.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


class WorkerStopped(Exception):
    """The worker crashed or ran out of time, and is gone."""

    def __init__(self, step: Step, cause: str, trace: str, kind: str | None) -> None:
        super().__init__(f"{cause} while {step.doing}")
        self.trace = trace  # faulthandler's stacks, innermost frame first
        self.kind = kind if step.is_submission else None  # of finding; None: not the file's fault


class ForkServer:
    """It starts importing torch at once, and then gives each submission a worker of its own."""

    def __init__(self, start: Start, log: Callable[[str], None]) -> None:
        self._start = start
        self._machine: Machine | None = None
        self._worker: psutil.Process | None = None  # until its exit status has been read
        self._channel: Connection | None = None  # to that worker
        self._control, control = Pipe()
        self._upcoming, upcoming = Pipe()
        self._trace, trace = os.pipe()
        printed, output = os.pipe()
        self._output = Output(printed, log)
        passed = (control.fileno(), trace, upcoming.fileno())
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "hipsmith.run.process.guardian", *map(str, passed)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=passed,
            start_new_session=True,  # Ctrl-C is for the session, which then ends the worker
        )
        control.close()
        upcoming.close()
        os.close(trace)
        os.close(output)
        self._control.send(start)

    @property
    def is_alive(self) -> bool:
        return not self._control.closed and self._process.poll() is None

    @property
    def backend(self) -> str:
        return self._start.options.backend

    def hand_over(self, start: Start, log: Callable[[str], None]) -> None:
        """Serve another session. Its options reach the workers that are forked from here on."""
        self._start, self._output = start, Output(self._output.pipe, log)

    def machine(self) -> Machine:
        """Wait until torch is imported."""
        if self._machine is None:
            try:
                self._machine = self._receive(self._control)
            except WorkerStopped as stop:
                raise CannotJudgeError(f"the worker {stop}") from stop
        return self._machine

    def prebuild(self, path: Path, source: bytes) -> None:
        """Compile what a worker for this file will ask for, if that worker has to wait."""
        workspace = self._start.workspace
        has_to_wait = self._machine is None or workspace.rules.kernelguard
        if (target := workspace.target) and has_to_wait and b"load_inline" in source:
            with contextlib.suppress(OSError):
                self._upcoming.send(Prebuild(path, target, self._start.options.clang))

    def fork(self, source: bytes) -> Connection:
        """End the last worker, and start one for this submission. `ask` takes what is returned."""
        self.machine()
        self.end_worker()
        self._output.reset_limit()
        channel, theirs = Pipe()
        with theirs, contextlib.suppress(OSError):  # receiving will tell what became of it
            self._control.send(Fork(source, self._start.options))
            send_handle(self._control, theirs.fileno(), self._process.pid)
        worker = self._receive(self._control)
        self._channel = channel
        try:
            self._worker = psutil.Process(worker)
        except psutil.NoSuchProcess:
            self._receive(self._control)  # its status; the channel holds its last words
        return channel

    def ask(self, channel: Connection, request: Request) -> Reply:
        with contextlib.suppress(ConnectionError):
            channel.send(request)
        reply: Reply = self._receive(channel)
        if reply.needs_restart:
            self.end_worker()
        return reply

    def close(self) -> None:
        """End the server and all that it started, and wait until they are gone."""
        if self._control.closed:
            return
        self._forget_worker()
        self._control.close()
        self._upcoming.close()
        self._process.communicate()  # closes the guardian's lifeline
        os.close(self._trace)
        os.close(self._output.pipe)

    def _receive(self, channel: Connection) -> Any:
        step = STARTING
        try:
            while self._await_message(channel, step):
                message = channel.recv()
                if isinstance(message, HipsmithError):
                    raise message
                if not isinstance(message, Step):
                    return message
                step = message
            cause = f"did not finish within {self._limit(step):g} s"
            stop = WorkerStopped(step, cause, self._ask_for_trace(), "timeout")
        except (EOFError, ConnectionError):
            cause, kind = self._cause_of_end()
            stop = WorkerStopped(step, cause, self._read_trace(0), kind)
            self._output.flush()
        except BaseException as error:
            # It may be in mid-request, and would answer the wrong one.
            self._hang_up(channel if isinstance(error, HipsmithError) else self._control)
            raise
        self._hang_up(channel)
        raise stop

    def _hang_up(self, channel: Connection) -> None:
        if channel is self._control:
            self.close()
        else:
            self.end_worker()

    def end_worker(self) -> None:
        if self._worker is not None:
            with contextlib.suppress(psutil.Error):
                self._worker.kill()
            if self._worker_status() is None:
                self.close()
        self._forget_worker()

    def _worker_status(self) -> int | None:
        """Wait for the worker's end. None means that the server is in trouble itself."""
        with contextlib.suppress(EOFError, ConnectionError):
            if self._worker is not None and self._control.poll(PATIENCE):
                status: int = self._control.recv()
                self._forget_worker()
                return status
        return None

    def _forget_worker(self) -> None:
        if self._channel is not None:
            self._channel.close()
        self._worker = self._channel = None

    def _limit(self, step: Step) -> float:
        options, workspace = self._start.options, self._start.workspace
        phase = max(workspace.test_timeout, workspace.benchmark_timeout, options.timeout)
        return options.timeout if step.is_submission else phase

    def _await_message(self, channel: Connection, step: Step) -> bool:
        """Pass output on until a message comes. False means that the step's time ran out."""
        looked = time.monotonic()
        deadline = looked + self._limit(step) + GRACE
        last_deadline = looked + self._limit(STARTING) + GRACE
        while True:
            ready = wait([channel, self._output.pipe], TICK)
            if channel in ready:
                self._output.flush()
                return True
            if ready:
                self._output.relay()
            now = time.monotonic()
            if now - looked >= TICK:
                # A long gap means that this process was suspended, not that the worker was slow.
                if now - looked > GRACE or (step.is_submission and self._is_compiling()):
                    deadline = min(deadline + now - looked, last_deadline)
                looked = now
                if now > deadline:
                    return False

    def _is_compiling(self) -> bool:
        """Is any process busy besides the worker? A build is not the submission's time."""
        busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(self._process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if process != self._worker and process.status() in busy:
                        return True
        return False

    def _ask_for_trace(self) -> str:
        if self._worker is None:
            return ""
        with contextlib.suppress(psutil.Error):
            self._worker.send_signal(signal.SIGUSR1)
        return self._read_trace(1.0)

    def _read_trace(self, patience: float) -> str:
        trace = b""
        while wait([self._trace], patience) and (part := os.read(self._trace, LOG_LIMIT)):
            trace, patience = trace + part, min(patience, 0.05)
        return trace.decode(errors="replace")

    def _cause_of_end(self) -> tuple[str, str | None]:
        status = self._worker_status()
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(1.0) if status is None else status
        if status is None:
            return "closed the worker's connection", "crash"
        number = -status if status < 0 else status - SIGNAL_BASE
        if number not in set(signal.Signals):
            return f"ended the process with exit code {status}", "crash"
        name = signal.Signals(number).name
        if number in FROM_OUTSIDE:
            hint = ", as when memory runs out," if number == signal.SIGKILL else ""
            return f"was killed from outside by {name}{hint}", None
        return f"crashed with {name} ({signal.strsignal(number)})", "crash"
