"""`hipsmith eval --watch`: check again on every save, from a warm worker."""

import contextlib
import math
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from hipsmith.cli.output import plain, print_error, relay, say
from hipsmith.cli.report import print_outcome, verdict_of
from hipsmith.errors import HipsmithError
from hipsmith.render import find_recipe, load_recipe, resolve_submission
from hipsmith.results import CaseArgs, CaseResult, shape_of
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import CONFIG_NAME, Workspace
from hipsmith.workspace.layout import task_modules

POLL = 0.02  # seconds

Stamps = dict[Path, tuple[int, int] | None]


class Superseded(Exception):
    """A file was saved again, so the rest of this run is of no interest."""


def keep_checking(
    workspace: Workspace, name: str, specs: Sequence[str], options: Options
) -> NoReturn:
    """Run until Ctrl-C. A change to the task replaces the worker, which holds its results."""
    root = workspace.root
    while True:
        task = _stamps([root / CONFIG_NAME, *task_modules(root)])
        try:
            workspace = Workspace.find(root)
            cases = [workspace.parse_case(spec) for spec in specs] or workspace.cases
        except HipsmithError as error:
            print_error(error, as_json=False)
            _await_change(task)
            continue
        with Session(workspace, options, log=relay) as session:
            while not _has_changed(task):
                _run_once(session, name, sorted(cases, key=_size), task)


def _run_once(session: Session, name: str, cases: list[CaseArgs], task: Stamps) -> None:
    """Check the submission, and return once one of its files has changed."""
    started = time.monotonic()
    watched = task | _stamps(watched_files(session.workspace, name))

    def report(case: CaseResult) -> None:
        if case.passed is not None:
            elapsed = plain(f"  after {time.monotonic() - started:.1f} s", "dim")
            say("  ", verdict_of(case), f"  {shape_of(case.args)}", elapsed)
        if _has_changed(watched):
            raise Superseded

    say(plain(f"{time.strftime('%X')} checking {name}", "bold"))
    try:
        path = resolve_submission(session.workspace, name)
        print_outcome(session.evaluate(path, cases, on_case=report))
    except HipsmithError as error:
        print_error(error, as_json=False)
    except Superseded:
        return
    say(plain("waiting for a save; Ctrl-C ends\n", "dim"))
    _await_change(watched)


def _size(case: CaseArgs) -> int:
    return math.prod(value for key, value in case.items() if key != "seed" and type(value) is int)


def watched_files(workspace: Workspace, name: str) -> list[Path]:
    """A recipe, the templates and all that they include; or a plain file."""
    recipe = find_recipe(workspace, name)
    if recipe is None:
        folder = workspace.submissions_dir
        return [Path(name), folder / name, folder / f"{name}.py"]
    try:
        entries = load_recipe(workspace, recipe).entries
        named = [file for entry in entries for file in entry.template.files]
    except HipsmithError as error:
        named = [error.file] if error.file else []
    templates = [*workspace.root.glob("kernels/**/[!.]*.*"), *recipe.parent.glob("*.hip")]
    return [recipe, *templates, *(workspace.root / file for file in named)]


def _stamps(paths: Iterable[Path]) -> Stamps:
    stamps: Stamps = dict.fromkeys(paths)
    for path in stamps:
        with contextlib.suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps


def _has_changed(stamps: Stamps) -> bool:
    return _stamps(stamps) != stamps


def _await_change(stamps: Stamps) -> None:
    while not _has_changed(stamps):
        time.sleep(POLL)
    # An editor may save in several steps, so wait for the last.
    settled: Stamps = {}
    while settled != (settled := _stamps(stamps)):
        time.sleep(POLL)
