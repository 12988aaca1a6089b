"""What became of every candidate, one JSON line each, so that a search resumes after a kill."""

import json
import math
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Literal, get_args

from hipsmith.errors import UsageError
from hipsmith.render.seal import digest
from hipsmith.workspace import CaseArgs, Workspace, format_case

VERSION = 1

# invalid: the template's own requirements refuse it, so it was never compiled.
# flagged: right, but with a warning, such as a spill.
Status = Literal["timed", "invalid", "uncompilable", "wrong", "flagged", "unjudged"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Outcome:
    case: str
    template: str
    parameters: dict[str, int]
    key: str  # a digest of all else that decides the result: sources, flags, device and versions
    status: Status
    time_us: float | None = None
    err_us: float | None = None
    message: str = ""
    outside: str = ""  # if the time is partial, the work of torch and the stand-ins


class Study:
    """One case's outcomes. All recipes share them, and so may two runs at once."""

    def __init__(self, workspace: Workspace, case: CaseArgs) -> None:
        self.path: Path = (
            workspace.root / ".hipsmith" / "studies" / f"{digest(format_case(case))}.jsonl"
        )

    def read(self) -> list[Outcome]:
        """Every whole line. One that a kill cut short costs only that candidate."""
        lines = self.path.read_bytes().split(b"\n") if self.path.is_file() else []
        return [outcome for outcome in map(_parse, lines) if outcome]

    def add(self, outcome: Outcome) -> None:
        line = json.dumps({"version": VERSION} | asdict(outcome)).encode() + b"\n"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
                file.write(b"\n" * is_torn + line)
        except OSError as error:
            raise UsageError(f"cannot be written: {error.strerror}", file=str(self.path)) from error


def _parse(line: bytes) -> Outcome | None:
    try:
        stored = {"outside": ""} | json.loads(line)
        outcome = Outcome(**{field.name: stored[field.name] for field in fields(Outcome)})
        is_sound = (
            stored["version"] == VERSION
            and outcome.status in STATUSES
            and all(isinstance(value, int) for value in dict.values(outcome.parameters))
            and (
                outcome.status != "timed"
                or 0 < stored["time_us"] + (outcome.err_us or 0) < math.inf
            )
        )
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return outcome if is_sound else None
