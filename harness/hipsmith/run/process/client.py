"""The session's end of its workers: starting, asking and ending them."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe, wait
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.results.record import Phase
from hipsmith.run.backends.interface import Machine
from hipsmith.run.backends.selection import target_for_emulator
from hipsmith.run.forking import SIGNAL_BASE
from hipsmith.run.messages import Fork, Prebuild, Reply, Request, Start, Step
from hipsmith.run.outcome import Outcome, WorkerStopped
from hipsmith.run.process.limits import Limits
from hipsmith.run.process.output import LOG_LIMIT, Output

PATIENCE = 10.0  # for a dying worker, whose GPU driver may take a while to let go
# No fault of a program's own raises these. They come from a user, a scheduler or the OOM killer.
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


class Listener(NamedTuple):
    log: Callable[[str], None]  # gets each line that a worker prints
    progress: Callable[[str], None]  # and the name of each of its long steps


class ForkServer:
    """It starts importing torch at once, and then gives each submission a worker of its own."""

    def __init__(self, start: Start, listener: Listener) -> None:
        self._start, self._listener = start, listener
        self.limits = Limits(start, "test")  # of the latest worker
        self._machine: Machine | None = None
        self._worker: psutil.Process | None = None  # until its exit status has been read
        self._channel: Connection | None = None  # to that worker
        self._control, control = Pipe()
        self._upcoming, upcoming = Pipe()
        self._trace, trace = os.pipe()
        printed, output = os.pipe()
        self._output = Output(printed, listener.log)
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

    def hand_over(self, start: Start, listener: Listener) -> None:
        """Serve another session. Its options reach the workers that are forked from here on."""
        self._start, self._listener = start, listener
        self._output = Output(self._output.pipe, listener.log)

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
        if has_to_wait and b"load_inline" in source:
            with contextlib.suppress(OSError, CannotJudgeError):
                target = target_for_emulator(workspace)
                self._upcoming.send(Prebuild(path, target, self._start.options.clang))

    def fork(self, source: bytes, phase: Phase) -> Connection:
        """End the last worker, and start one for this submission. `ask` takes what is returned."""
        self.machine()
        self.end_worker()
        self._output.reset_limit()
        self.limits = Limits(self._start, phase)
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
        self.limits.begin(step := Step("starting"))
        try:
            while not (breach := self._await_message(channel)):
                message = channel.recv()
                if isinstance(message, HipsmithError):
                    raise message
                if not isinstance(message, Step):
                    return message
                self.limits.begin(step := message)
                if step.is_long:
                    self._listener.progress(step.doing)
            (cause, outcome), trace = breach, self._ask_for_trace()
        except (EOFError, ConnectionError):
            (cause, outcome), trace = self._cause_of_end(), self._read_trace(0)
            self._output.flush()
        except BaseException as error:
            # It may be in mid-request, and would answer the wrong one.
            self._hang_up(channel if isinstance(error, HipsmithError) else self._control)
            raise
        self._hang_up(channel)
        outcome = outcome if step.is_submission else Outcome.CANNOT_JUDGE
        raise WorkerStopped(f"{cause} while {step.doing}", outcome, trace)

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

    def _await_message(self, channel: Connection) -> tuple[str, Outcome] | None:
        """Pass output on until a message comes, or the worker breaks a limit."""
        while True:
            ready = wait([channel, self._output.pipe], self.limits.until_next_look())
            if channel in ready:
                self._output.flush()
                return None
            if ready:
                self._output.relay()
            if breach := self.limits.look(self._process.pid, self._worker):
                return breach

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

    def _cause_of_end(self) -> tuple[str, Outcome]:
        status = self._worker_status()
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(1.0) if status is None else status
        if status is None:
            return "closed the worker's connection", Outcome.CRASHED
        number = -status if status < 0 else status - SIGNAL_BASE
        if number not in set(signal.Signals):
            return f"ended the process with exit code {status}", Outcome.CRASHED
        name = signal.Signals(number).name
        if number in FROM_OUTSIDE:
            hint = ", as when memory runs out," if number == signal.SIGKILL else ""
            return f"was killed from outside by {name}{hint}", Outcome.CANNOT_JUDGE
        return f"crashed with {name} ({signal.strsignal(number)})", Outcome.CRASHED
