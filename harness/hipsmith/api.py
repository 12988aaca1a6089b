"""`hipsmith eval`, `bench` and `debug` as functions. docs/commands.md describes them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hipsmith.debugger.snapshot import Probe, Snapshot, parse_place
from hipsmith.errors import UsageError
from hipsmith.render import resolve_submission
from hipsmith.results import CaseArgs, Record, Store
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace, format_case

Name = str | os.PathLike[str]
Cases = Sequence[str | CaseArgs] | None


def evaluate(
    submission: Name, *, cases: Cases = None, workspace: Name | None = None, **options: Any
) -> Record:
    """Lint and check a recipe or a file. A wrong submission gives a record, not an exception."""
    found = _find(workspace)
    with Session(found, _options(options)) as session:
        path = resolve_submission(found, os.fspath(submission))
        return session.evaluate(path, _parse(found, cases))


def bench(
    *submissions: Name, cases: Cases = None, workspace: Name | None = None, **options: Any
) -> list[Record]:
    """Lint, check and time recipes or files, and add their records to the workspace's history."""
    found = _find(workspace)
    with Session(found, _options(options)) as session:
        paths = [resolve_submission(found, os.fspath(name)) for name in submissions]
        return session.bench(paths, _parse(found, cases), store=Store(found.results_dir))


def debug(
    submission: Name,
    at: str,
    *,
    case: str | CaseArgs | None = None,
    workspace: Name | None = None,
    **probe: Any,
) -> Snapshot:
    """Run one case on the emulator, and return the instructions of `FILE:LINE` with operands."""
    found, wanted = _find(workspace), Probe(*parse_place(at), **probe)
    args = cases[0] if (cases := _parse(found, [case] if case else None)) else None
    with Session(found, Options(backend="emu")) as session:
        return session.debug(resolve_submission(found, os.fspath(submission)), wanted, args)


def _options(given: dict[str, Any]) -> Options:
    try:
        return Options(**given)
    except TypeError as error:
        raise UsageError(f"the options {given} are not valid: {error}") from None


def _find(workspace: Name | None) -> Workspace:
    return Workspace.find(None if workspace is None else Path(workspace))


def _parse(workspace: Workspace, cases: Cases) -> list[CaseArgs] | None:
    if not cases:
        return None
    listed = [cases] if isinstance(cases, str | dict) else cases
    return [
        workspace.parse_case(each if isinstance(each, str) else format_case(each))
        for each in listed
    ]
