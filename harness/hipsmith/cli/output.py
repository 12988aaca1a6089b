"""The terminal: consoles that never interpret a user's text, JSON, and progress."""

import io
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.text import Text

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.files import write_atomically
from hipsmith.results.record import SCHEMA
from hipsmith.results.wording import printable

PIPE_WIDTH = 1000  # in a pipe, rows stay whole for grep
SLOW_STEP = 1.0  # seconds


class Capture:
    """All that one command gives out: its text, its JSON and its steps."""

    def __init__(self, on_step: Callable[[str], object]) -> None:
        self.stdout, self.stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2))
        self.report: dict[str, Any] = {}
        self._on_step = on_step

    def step(self, name: str) -> None:
        self._on_step(name)

    def text(self) -> str:
        parts = []
        for file in (self.stdout, self.stderr):
            file.seek(0)
            parts.append(file.read().strip("\n"))
        return "\n\n".join(filter(None, parts))


_captures: list[Capture] = []
# The console that shows a spinner. Only it knows to print a line above the spinner, not into it.
_spinning: list[Console] = []


def plain(text: object, style: str = "") -> Text:
    """A user's text, such as a name or a log, as a table cell or a piece of a line."""
    return Text(printable(text), style=style)


def short_path(path: str | Path) -> str:
    """Relative to the current folder, where it lies inside it."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except (ValueError, OSError):  # the current folder may have been deleted
        return str(path)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, which means that the submission failed


def console(*, stderr: bool = False) -> Console:
    """A console without markup: colour comes from `Text` styles, and `NO_COLOR` removes them."""
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.errors != "backslashreplace":
        stream.reconfigure(errors="backslashreplace")  # not every locale has µ
    return _Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
        width=None if stream.isatty() or "COLUMNS" in os.environ else PIPE_WIDTH,
    )


def say(*pieces: str | Text, stderr: bool = False) -> None:
    """Print one line, unwrapped so that a path in it can be clicked. Strings go through `plain`."""
    line = Text.assemble(*(plain(piece) if isinstance(piece, str) else piece for piece in pieces))
    shares_screen = _spinning and (stderr or sys.stdout.isatty())
    (_spinning[-1] if shares_screen else console(stderr=stderr)).print(line, soft_wrap=True)


def print_json(value: dict[str, Any]) -> None:
    click.echo(json.dumps(value, allow_nan=False))


def publish(report: dict[str, Any], *, as_json: bool) -> None:
    """A command's result as data: printed for `--json`, and kept beside its text for `mcp`."""
    if as_json:
        print_json(report)
    elif _captures:
        _captures[-1].report = report


def write_export(path: Path, data: bytes, mark: bytes = b"") -> None:
    """To a file, or to stdout for `-`. Only a regular file gets the byte order `mark`."""
    if str(path) == "-":
        click.echo(data, nl=False)
        return
    if path.exists() and not path.is_file():  # such as /dev/stdout, which a rename would replace
        path.write_bytes(data)
    else:
        write_atomically(path.resolve(), mark + data)
    say(f"wrote {path}", stderr=True)


def print_error(error: HipsmithError, *, as_json: bool) -> None:
    """Say on stderr why a command ended; a script that asked for JSON still gets its object."""
    shown = HipsmithError(
        error.message, file=error.file and short_path(error.file), line=error.line
    )
    say(plain("error: ", "bold red"), str(shown), stderr=True)
    cause = {"message": error.message, "file": error.file, "line": error.line}
    verdict = {"schema": SCHEMA, "passed": False, "exit_code": error.exit_code, "error": cause}
    nothing = dict.fromkeys(("backend", "timing", "geomean_us"))
    findings = []
    if isinstance(error, SubmissionError):
        findings = [{"kind": error.kind, "severity": "error", **cause}]
    cannot_judge = error.message if isinstance(error, CannotJudgeError) else None
    rest = {"cases": [], "findings": findings, "cannot_judge": cannot_judge}
    publish(verdict | nothing | rest, as_json=as_json)


@contextmanager
def captured(on_step: Callable[[str], object]) -> Iterator[Capture]:
    _captures.append(capture := Capture(on_step))
    try:
        with redirect_stdout(capture.stdout), redirect_stderr(capture.stderr):
            yield capture
    finally:
        _captures.pop()


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that names the current step on stderr.

    A terminal shows a spinner. A log gets a line for each step that turns out to be slow.
    """
    if _captures:
        yield _captures[-1].step
        return
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        _spinning.append(console(stderr=True))
        try:
            with _spinning[-1].status("") as status:
                yield lambda step: status.update(plain(step))
        finally:
            _spinning.pop()
        return

    timer = threading.Timer(0, print)  # never started

    def begin(step: str) -> None:
        nonlocal timer
        timer.cancel()
        timer = threading.Timer(SLOW_STEP, say, [f"{step} ..."], {"stderr": True})
        timer.start()

    try:
        yield begin
    finally:
        timer.cancel()


def relay(line: str) -> None:
    """Show a line that a submission printed. On stderr, since stdout is for the report."""
    say(plain(line, "dim"), stderr=True)
