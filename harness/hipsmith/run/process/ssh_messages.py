"""The lines of JSON that pass over ssh. Never a pickle: a rented machine gets no say here."""

from typing import Any

import msgspec

from hipsmith import __version__
from hipsmith.results import CaseArgs, CaseResult, Record
from hipsmith.run.card_profile import CardProfile

GREETING = "hipsmith serves, version "  # a login script may print before it
HELLO = f"{GREETING}{__version__}"
HEARTBEAT_SECONDS = 5  # between the empty lines by which the other end knows that this one lives
SILENCE_SECONDS = 60  # after which either end gives up


class Job(msgspec.Struct):
    """Paths are absolute, as on the user's machine."""

    files: dict[str, bytes | None]  # those that have changed since the last job, or gone
    root: str
    options: dict[str, Any]
    submissions: list[str]
    cases: list[CaseArgs] | None
    timed: bool


class Progress(msgspec.Struct, tag=True):
    step: str


class Printed(msgspec.Struct, tag=True):
    line: str


class Judged(msgspec.Struct, tag=True):
    case: CaseResult


class Done(msgspec.Struct, tag=True):
    records: list[Record]
    profiles: list[CardProfile | None]


class Refused(msgspec.Struct, tag=True):
    exit_code: int
    message: str


News = Progress | Printed | Judged | Done | Refused
