"""`hipsmith eval --watch`: check again on every save, from a warm worker."""

import contextlib
import itertools
import os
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
from hipsmith.run.process.pool import keep_warm
from hipsmith.run.session import Session
from hipsmith.workspace import CONFIG_NAME, Workspace
from hipsmith.workspace.cases import size_of
from hipsmith.workspace.layout import task_modules

POLL = 0.02  # seconds
POLLS_PER_WALK = 25  # through the whole workspace

Stamps = dict[Path, tuple[int, int] | None]


class Superseded(Exception):
    """A file was saved again, so the rest of this run is of no interest."""


def keep_checking(
    workspace: Workspace, name: str, specs: Sequence[str], options: Options
) -> NoReturn:
    """Run until Ctrl-C. The pool replaces its fork server after a change to the task."""
    root, outputs = workspace.root, set[Path]()
    with keep_warm():
        while True:
            task = _stamps([root / CONFIG_NAME, *task_modules(root)])
            watched, others = task | _stamps(watched_files(workspace, name)), _other_files(root)
            try:
                workspace = Workspace.find(root)
                cases = [workspace.parse_case(spec) for spec in specs]
                _run_once(workspace, options, name, cases, watched)
            except HipsmithError as error:
                print_error(error, as_json=False)
            except Superseded:
                continue
            # A file that changes during one run after another is written by them, such as a log.
            changed = _differences(others, others := _other_files(root)) - watched.keys()
            if changed <= outputs:
                say(plain("waiting for a save; Ctrl-C ends\n", "dim"))
                _await_change(watched, root, others, ignored=changed)
            outputs = changed


def _run_once(
    workspace: Workspace, options: Options, name: str, cases: list[CaseArgs], watched: Stamps
) -> None:
    started = time.monotonic()

    def report(case: CaseResult) -> None:
        if case.passed is not None:
            elapsed = plain(f"  after {time.monotonic() - started:.1f} s", "dim")
            say("  ", verdict_of(case), f"  {shape_of(case.args)}", elapsed)
        if _stamps(watched) != watched:
            raise Superseded

    say(plain(f"{time.strftime('%X')} checking {name}", "bold"))
    cases = sorted(cases or workspace.tests + workspace.scored_benchmarks, key=size_of)
    with Session(workspace, options, log=relay) as session:
        path = resolve_submission(workspace, name)
        print_outcome(session.evaluate(path, cases, on_case=report, in_a_hurry=True))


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


def _other_files(root: Path) -> Stamps:
    """The task may read any file of the workspace, so all count but those of submissions."""
    paths: list[Path] = []
    for folder, folders, files in os.walk(root):
        skipped = ("__pycache__", *(("submissions", "kernels") if folder == str(root) else ()))
        if "pyvenv.cfg" in files:
            folders[:] = files[:] = []
        folders[:] = [each for each in folders if each not in skipped and each[0] != "."]
        paths += [Path(folder, each) for each in files if each[0] != "."]
    printed_to = {Path(f"/proc/self/fd/{number}").resolve() for number in (1, 2)}
    return _stamps(set(paths) - printed_to)


def _differences(old: Stamps, new: Stamps) -> set[Path]:
    return {path for path, _ in old.items() ^ new.items()}


def _await_change(watched: Stamps, root: Path, others: Stamps, ignored: set[Path]) -> None:
    for turn in itertools.count(1):
        if _stamps(watched) != watched:
            break
        if turn % POLLS_PER_WALK == 0 and _differences(others, _other_files(root)) - ignored:
            break
        time.sleep(POLL)
    # An editor may save in several steps, so wait for the last.
    settled: Stamps = {}
    while settled != (settled := _stamps(watched)):
        time.sleep(POLL)
