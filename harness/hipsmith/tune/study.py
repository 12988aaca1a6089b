"""What became of every candidate, one JSON line each, so that a search resumes after a kill."""

import contextlib
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import msgspec

from hipsmith.errors import UsageError
from hipsmith.files import decode_text
from hipsmith.render.seal import digest
from hipsmith.results.record import Time
from hipsmith.workspace import CaseArgs, Workspace, format_case

# invalid: the template's own requirements refuse it, so it was never compiled.
# flagged: right, but with a warning, such as a spill.
# screened: one call among other candidates gave a right output. That is no verdict.
Status = Literal["timed", "screened", "invalid", "uncompilable", "wrong", "flagged", "unjudged"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Outcome:
    case: str
    template: str
    parameters: dict[str, int | bool]
    key: str  # a digest of all else that decides the result: sources, flags, device and versions
    status: Status
    time_us: Time | None = None
    err_us: Time | None = None
    message: str = ""
    outside: str = ""  # if the time is partial, the work of torch and the stand-ins
    screened_us: Time | None = None  # which steers the search, and is never shown
    version: Literal[1] = 1

    def __post_init__(self) -> None:
        if self.status == "timed" and not self.time_us:
            raise ValueError("a timed candidate needs a time")

    @property
    def likely_us(self) -> float:
        return self.time_us or self.screened_us or math.inf


class Study:
    """One case's outcomes. All recipes share them, and so may two runs at once.

    A candidate that was screened and then judged has a line for each.
    """

    def __init__(self, workspace: Workspace, case: CaseArgs) -> None:
        self.path: Path = (
            workspace.root / ".hipsmith" / "studies" / f"{digest(format_case(case))}.jsonl"
        )

    def read(self) -> list[Outcome]:
        """Every whole line. One that a kill cut short costs only that candidate."""
        lines = decode_text(self.path.read_bytes()).split("\n") if self.path.is_file() else []
        outcomes = []
        for line in lines:
            with contextlib.suppress(msgspec.DecodeError, RecursionError):
                outcomes.append(msgspec.json.decode(line, type=Outcome))
        return outcomes

    def add(self, outcome: Outcome) -> None:
        line = msgspec.json.encode(outcome) + b"\n"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
                file.write(b"\n" * is_torn + line)
        except OSError as error:
            raise UsageError(f"cannot be written: {error.strerror}", file=str(self.path)) from error
