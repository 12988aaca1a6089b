"""Commands run one at a time in the main thread, where a cancellation can act as Ctrl-C does."""

import contextlib
import queue
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass

import click

from hipsmith.cli import Interrupted, main
from hipsmith.cli.output import Capture, captured
from hipsmith.errors import UsageError


@dataclass
class Call:
    words: list[str]
    on_step: Callable[[str], object]
    on_end: Callable[[int, Capture], object]  # with the exit code
    is_cancelled: bool = False


class Runner:
    """`serve` belongs to the main thread. The other methods are for any thread."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._running: Call | None = None
        signal.signal(signal.SIGUSR1, self._interrupt)

    def submit(self, call: Call) -> None:
        self._calls.put(call)

    def cancel(self, call: Call) -> None:
        call.is_cancelled = True
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def stop(self) -> None:
        self._calls.put(None)

    def serve(self) -> None:
        while call := self._calls.get():
            try:
                self._running = call
                if not call.is_cancelled:
                    self._run(call)
                self._running = None
            except KeyboardInterrupt:
                if not call.is_cancelled:
                    raise

    def _interrupt(self, *_: object) -> None:
        if self._running and self._running.is_cancelled:
            self._running = None  # once, so that the command can tidy up
            raise KeyboardInterrupt

    def _run(self, call: Call) -> None:
        code = 0
        with captured(call.on_step) as capture:
            try:
                main(call.words, prog_name="hipsmith", standalone_mode=False)
            except click.ClickException as error:
                code = UsageError.exit_code
                click.echo(error.format_message(), err=True)
            except click.Abort:
                code = Interrupted.exit_code
            except SystemExit as end:
                code = int(end.code or 0)
        if code == Interrupted.exit_code:
            raise KeyboardInterrupt
        with contextlib.suppress(RuntimeError):  # the client has gone, and its event loop too
            call.on_end(code, capture)
