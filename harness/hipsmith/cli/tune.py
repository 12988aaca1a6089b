"""`hipsmith tune`: search each shape's parameters."""

from __future__ import annotations

import math
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table

from hipsmith.cli.merging import print_merged
from hipsmith.cli.options import (
    case_option,
    complete_submission,
    json_option,
    run_options,
    workspace_option,
)
from hipsmith.cli.output import console, plain, progress, publish, say, short_path
from hipsmith.cli.report import format_time, print_findings
from hipsmith.errors import UsageError
from hipsmith.results import Record, shape_of, to_json
from hipsmith.results.record import SCHEMA
from hipsmith.run.options import Options
from hipsmith.tune.study import STATUSES

if TYPE_CHECKING:
    from hipsmith.render import Recipe, Template
    from hipsmith.tune.marks import MarkedFile
    from hipsmith.tune.search import Search
    from hipsmith.tune.tuner import Tuner
    from hipsmith.workspace import CaseArgs, Workspace


@click.command("tune")
@click.argument("name", metavar="RECIPE|FILE.py", shell_complete=complete_submission)
@case_option
@click.option(
    "--template",
    "extra",
    multiple=True,
    metavar="PATH",
    help="Search this template, not those that the recipe names. May be repeated.",
)
@click.option(
    "--trials",
    type=click.IntRange(1),
    default=40,
    show_default=True,
    help="Candidates for each case, counting those of earlier runs.",
)
@click.option(
    "--minutes", type=click.FloatRange(0, min_open=True), help="Start no candidate after this long."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The recipe or file to write.  [default: RECIPE_best.yaml, FILE_best.py]",
)
@click.option(
    "--top",
    type=click.IntRange(1, 20),
    default=1,
    help="Also write the next best distinct candidates, this many files in all.",
)
@click.option("--force", is_flag=True, help="Replace the output even if it was edited by hand.")
@click.option(
    "--jobs", type=click.IntRange(1, 256), help="Local processes.  [default: one a core, up to 8]"
)
@click.option("--dask", metavar="ADDRESS", help="Judge candidates on this Dask scheduler instead.")
@click.option("--seed", type=int, default=0, help="Seed of the search.")
@run_options
@workspace_option
@json_option
def command(
    name: str,
    case_specs: tuple[str, ...],
    extra: tuple[str, ...],
    trials: int,
    minutes: float | None,
    output: Path | None,
    top: int,
    force: bool,
    jobs: int | None,
    dask: str | None,
    seed: int,
    options: Options,
    workspace_path: Path | None,
    as_json: bool,
) -> None:
    """Search for each shape's best parameters.

    A recipe's parameters are its templates'. In FILE.py, a comment such as `// tune: 2, 4, 8` or
    `# tune: 2, 4, 8` makes the constant before it one.

    Only a candidate that has been checked and sanitized can win. Outcomes are kept, so the same
    command carries on after an interruption, and a larger --trials goes further.
    """
    from hipsmith.tune.marks import MarkedFile
    from hipsmith.tune.pools import dask_pool, local_pool
    from hipsmith.tune.tuner import Budget, Tuner
    from hipsmith.tune.winners import plan_outputs, write_files, write_winners
    from hipsmith.workspace import Workspace

    if dask and (jobs or options.host):
        raise click.UsageError("--dask goes with neither --jobs nor --host.")
    if not options.sanitize:
        raise click.UsageError("tune checks every candidate with the sanitizer.")
    workspace = Workspace.find(workspace_path)
    subject, templates = _load(workspace, name, extra)
    is_file = isinstance(subject, MarkedFile)
    cases = [workspace.parse_case(spec) for spec in case_specs] or _default_cases(
        workspace, options
    )
    cases = list({shape_of(case): case for case in cases}.values())
    if not cases:
        raise UsageError("there is no benchmark case to tune; name one with --case")
    paths = plan_outputs(subject, output, top, force=force)

    started = time.monotonic()
    lenient = replace(options, strict=False)  # a warning must not be stored as a wrong result
    pool = dask_pool(workspace, lenient, dask) if dask else local_pool(workspace, lenient, jobs)
    checks: list[Record] = []  # of the plain files that were written
    with progress() as step, pool as workers:
        step(f"checking {subject.name} as it stands")
        tuner = Tuner(workspace, subject, workers, allow_warnings=is_file and not options.strict)
        budget = Budget(trials, minutes * 60 if minutes else math.inf, top)
        tuner.run(
            cases, templates, budget, seed, lambda search: step(_progress(tuner, search, trials))
        )
        if isinstance(subject, MarkedFile):
            step("joining the winners, and checking the result")
            checks = write_files(tuner, subject, paths, options)
            written = paths[: len(checks)]
        else:
            written = write_winners(workspace, tuner, paths, force=force)
    seconds = time.monotonic() - started

    codes = [0 if search.ranking() else 1 for search in tuner.searches]
    codes += [check.exit_code for check in checks]
    summary = {"timing": tuner.timing, "judged": tuner.judged, "seconds": round(seconds, 1)}
    details = {
        "partial": tuner.partial,
        "recipes": [] if is_file else list(map(str, written)),
        "files": [str(path.with_suffix(".py")) for path in written],
        "cases": [_describe(tuner, search) for search in tuner.searches],
        "checks": list(map(to_json, checks)),
    }
    publish({"schema": SCHEMA, "passed": not any(codes)} | summary | details, as_json=as_json)
    if not as_json:
        _print_report(tuner, seconds, written, checks)
    sys.exit(1 if 1 in codes else max(codes))


def _default_cases(workspace: Workspace, options: Options) -> list[CaseArgs]:
    from hipsmith.run import capacity

    cases = capacity.within_reach(workspace, workspace.scored_benchmarks, options.backend)
    if large := [case for case in workspace.scored_benchmarks if case not in cases]:
        print_findings([capacity.left_out(workspace, large)], stderr=True)
    return cases


def _load(
    workspace: Workspace, name: str, extra: tuple[str, ...]
) -> tuple[Recipe | MarkedFile, list[Template]]:
    """What to tune, and the templates to search."""
    from hipsmith.render import find_recipe, load_recipe, resolve_submission
    from hipsmith.render.recipe import template_for
    from hipsmith.tune.marks import MarkedFile

    if path := find_recipe(workspace, name):
        recipe = load_recipe(workspace, path)
        templates = [template_for(workspace, recipe, each) for each in extra]
        return recipe, templates or [entry.template for entry in recipe.entries]
    file = MarkedFile.load(resolve_submission(workspace, name))
    if extra:
        raise click.UsageError("--template goes with a recipe, not with a plain file.")
    return file, []


def _progress(tuner: Tuner, search: Search, trials: int) -> str:
    done = sum(min(each.spent, trials) for each in tuner.searches)
    times = [outcome.time_us for outcome in search.ranking()[:1] if outcome.time_us]
    best = f"best {format_time(times[0], tuner.timing)}" if times else "nothing right yet"
    return f"{done} of {trials * len(tuner.searches)} candidates; {shape_of(search.case)}: {best}"


def _describe(tuner: Tuner, search: Search) -> dict[str, Any]:
    from hipsmith.tune.marks import MarkedFile

    before, best = search.outcome_of(search.incumbent), next(iter(search.ranking()), None)
    row: dict[str, Any] = {
        "args": search.case,
        "before_us": before.time_us if before else None,
        "mean_us": best.time_us if best else None,
        "template": best.template if best else None,
        "parameters": best.parameters if best else None,
        "candidates": {status: search.tally[status] for status in STATUSES},
        "unseen": search.unseen(),
    }
    if best and isinstance(file := tuner.recipe, MarkedFile):
        row |= {
            "parameters": file.values(best.parameters),
            "changes": file.changes(best.parameters),
        }
    return row


def _print_report(tuner: Tuner, seconds: float, written: list[Path], checks: list[Record]) -> None:
    from hipsmith.tune.judging import CANDIDATE

    table = Table(box=None, pad_edge=False, header_style="bold")
    unit = f"µs\n{tuner.timing or ''}"
    winner = "changes" if checks else "template"
    for title in ("case", f"before, {unit}", f"best, {unit}", winner, "candidates"):
        table.add_column(title, overflow="fold", justify="right" if title[0] == "b" else "left")
    failures: dict[str, str] = {}
    for search in tuner.searches:
        row = _describe(tuner, search)
        times = (f"{row[key]:.2f}" if row[key] else "-" for key in ("before_us", "mean_us"))
        tally = ", ".join(
            f"{count} {status}" for status, count in row["candidates"].items() if count
        )
        name = row.get("changes", Path(row["template"] or "-").stem) or "none"
        table.add_row(*map(plain, (shape_of(search.case), *times, name, tally)))
        for outcome in search.outcomes.values():
            if outcome.status not in ("timed", "screened", "invalid"):
                message = outcome.message.replace(CANDIDATE, f"{tuner.recipe.name}.py")
                failures.setdefault(outcome.status, message.partition("\n")[0])
    console().print(table)
    for status, message in failures.items():
        say(plain(f"first {status}: ", "yellow"), message)
    if unseen := sorted({name for search in tuner.searches for name in search.unseen()}):
        advice = "only a real run can choose its value"
        say(plain(f"the timing model sees no effect of {', '.join(unseen)}: {advice}", "yellow"))
    if tuner.partial:
        say(plain("these times are partial: they leave out work of torch or a stand-in", "yellow"))
    say(f"\ncandidates compiled: {tuner.judged}, in {seconds:.0f} s")
    for path, check in zip(written, checks, strict=False):
        print_merged(path, check)
    for path in [] if checks else written:
        say(f"wrote {short_path(path)} and {path.with_suffix('.py').name}")
