"""`hipsmith calibrate`: refit the timing model to your own real times."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich.table import Table

from hipsmith.cli.options import clang_option, json_option, workspace_option
from hipsmith.cli.output import console, plain, print_json, progress, say, short_path
from hipsmith.cli.report import format_time
from hipsmith.errors import UsageError
from hipsmith.results.record import SCHEMA
from hipsmith.run.options import Options

if TYPE_CHECKING:
    from hipsmith.calibrate.refit import Outcome


@click.command("calibrate")
@click.option("--dry-run", is_flag=True, help="Show the fit, but do not store it.")
@click.option("--reset", is_flag=True, help="Go back to the shipped constants.")
@click.option(
    "--from-priors",
    is_flag=True,
    help="Forget the shipped fit first. A fair test on the published times needs this.",
)
@click.option(
    "--also",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="WORKSPACE",
    help="Use another workspace's times too, such as another problem's. May be repeated.",
)
@clang_option
@workspace_option
@json_option
def command(
    dry_run: bool,
    reset: bool,
    from_priors: bool,
    also: tuple[Path, ...],
    clang: Path | None,
    workspace_path: Path | None,
    as_json: bool,
) -> None:
    """Refit the timing model to real MI355X times, and test it.

    It emulates the source of each measured or leaderboard record in the history, and predicts each
    author's times from the others'. Later estimates in this workspace use the fit.
    """
    from hipsmith.calibrate.real_times import RealTimes
    from hipsmith.calibrate.refit import Refit
    from hipsmith.timing.calibration import calibration_path, save_model
    from hipsmith.timing.model import Model
    from hipsmith.timing.native import GPU
    from hipsmith.workspace import Workspace

    if reset and dry_run:
        raise UsageError("--reset and --dry-run exclude each other")
    workspace = Workspace.find(workspace_path)
    if reset:
        calibration_path(workspace.root).unlink(missing_ok=True)
        if as_json:
            print_json({"schema": SCHEMA, "model": Model().version, "constants": {}, "file": None})
        else:
            say("Estimates use the shipped constants.")
        return

    workspaces = {each.root: each for each in (workspace, *map(Workspace.find, also))}
    with progress() as step:
        histories = [RealTimes(each, Options(clang=clang), step) for each in workspaces.values()]
        observations = [each for history in histories for each in history.observe()]
        skipped = [each for history in histories for each in history.skipped]
        if not observations:
            problem = (
                f"the history has no usable time from an {GPU.name}. `submit`, "
                "`import --submission` and `bench` on that GPU each store some"
            )
            raise UsageError("\n".join([problem, *skipped]))
        outcome = Refit(observations, step, from_priors=from_priors).run()
    records = sorted({each.real.record for each in observations})
    path = None if dry_run else save_model(workspace.root, outcome.model, records)
    summary = _summarise(outcome, path) | {"skipped": skipped}
    if as_json:
        print_json(summary)
    else:
        _print(summary, from_priors=from_priors)


def _summarise(outcome: "Outcome", path: Path | None) -> dict[str, Any]:
    from hipsmith.calibrate.refit import mean_error
    from hipsmith.timing.model import constants

    rows, validation = outcome.rows, outcome.validation
    unseen = [row.left_out for row in rows if row.left_out]
    return {
        "schema": SCHEMA,
        "model": outcome.model.version,
        "constants": {
            name: {"shipped": constants()[name].value, "fitted": value}
            for name, value in outcome.model.changes.items()
        },
        "file": path and str(path),
        "times": [
            {
                "submission": row.observation.file.name,
                "author": row.observation.file.author,
                "record": row.observation.real.record,
                "case": row.observation.real.label,
                "timing": row.observation.real.timing,
                "real_us": row.observation.real.time_us,
                "shipped_estimate_us": row.before.estimate_us,
                "fitted_estimate_us": row.after.estimate_us,
                "left_out_estimate_us": row.left_out and row.left_out.estimate_us,
            }
            for row in rows
        ],
        "mean_error": {
            "shipped": mean_error(row.before for row in rows),
            "fitted": mean_error(row.after for row in rows),
            "left_out": mean_error(unseen) if unseen else None,
        },
        "validation": validation
        and {"left_out": outcome.left_out} | dataclasses.asdict(validation),
    }


def _print(summary: dict[str, Any], *, from_priors: bool) -> None:
    for message in summary["skipped"]:
        say(plain(f"skipped {message}", "yellow"), stderr=True)
    table = Table("submission", "case", "real", "shipped model", "refitted", "left out", box=None)
    for time in summary["times"]:
        estimates = (time[f"{which}_estimate_us"] for which in ("shipped", "fitted", "left_out"))
        table.add_row(
            plain(time["submission"]),
            plain(time["case"]),
            format_time(time["real_us"], time["timing"]),
            *(format_time(each, "estimated") if each else "" for each in estimates),
        )
    console().print(table)
    say()
    for name, values in summary["constants"].items():
        say(f" {name}: {values['shipped']:g} to {values['fitted']:g}")
    if not summary["constants"]:
        say(" No other constants fit better than the shipped ones.")

    if summary["validation"]:
        _print_validation(summary["validation"])
    errors = summary["mean_error"]
    left_out = "unknown" if errors["left_out"] is None else f"{errors['left_out']:.1%}"
    say(
        f"\nmean error: {errors['shipped']:.1%} as shipped, {errors['fitted']:.1%} fitted, "
        f"{left_out} on times left out of the fit"
    )
    if summary["constants"] and not from_priors and (errors["left_out"] or 0) > errors["shipped"]:
        doubt = "the fit predicts unseen times no better than the shipped constants do"
        say(plain(f"{doubt}: add times of other submissions, or use --reset", "yellow"))
    if summary["file"]:
        say(plain(f"stored in {short_path(summary['file'])}; bench again before you diff", "dim"))


def _print_validation(validation: dict[str, Any]) -> None:
    say(f"\nErrors with each {validation['left_out']} left out of the fit in turn:")
    table = Table("", "times", "median", "worst", "bias", box=None)
    groups = [("all", validation["all"])]
    if len(validation["by_problem"]) > 1:
        groups += validation["by_problem"].items()
    groups += validation["by_case"].items()
    if validation["left_out"] == "author":
        groups += validation["by_author"].items()
    for name, errors in groups:
        figures = f"{errors['median']:.1%}", f"{errors['worst']:+.1%}", f"{errors['bias']:+.1%}"
        table.add_row(plain(name), str(errors["times"]), *figures)
    console().print(table)
    say(f"\n {validation['in_range']:.0%} of the real times lie in the shipped model's range.")
    if (share := validation["ratios_in_range"]) is not None:
        say(f" {share:.0%} of the real ratios of two files by one author lie in `diff`'s range.")
    for key, which in (
        ("pairs", "pairs of files more than 5% apart"),
        ("pairs_of_one_author", "such pairs by one author"),
        ("pairs_called", "pairs far enough apart for `diff` to name the faster"),
    ):
        if pairs := validation[key]["pairs"]:
            say(f" {validation[key]['right']} of {pairs} {which} are in the right order.")
