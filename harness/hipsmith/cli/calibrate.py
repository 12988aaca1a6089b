"""`hipsmith calibrate`: refit the timing model to your own real times."""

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
    from hipsmith.run.refit import Outcome


@click.command("calibrate")
@click.option("--dry-run", is_flag=True, help="Show the fit, but do not store it.")
@click.option("--reset", is_flag=True, help="Go back to the shipped constants.")
@clang_option
@workspace_option
@json_option
def command(
    dry_run: bool, reset: bool, clang: Path | None, workspace_path: Path | None, as_json: bool
) -> None:
    """Refit the timing model to your own MI355X times.

    It emulates the source of each measured or leaderboard record in the history. Later estimates
    in this workspace use the fit.
    """
    from hipsmith.run.refit import Refit
    from hipsmith.timing.calibration import calibration_path, save_model
    from hipsmith.timing.model import Model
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

    with progress() as step:
        outcome = Refit(workspace, Options(clang=clang), step).run()
    records = sorted({row.real.record for row in outcome.rows})
    path = None if dry_run else save_model(workspace.root, outcome.model, records)
    summary = _summarise(outcome, path)
    if as_json:
        print_json(summary)
    else:
        _print(summary)


def _summarise(outcome: "Outcome", path: Path | None) -> dict[str, Any]:
    from hipsmith.run.refit import mean_error
    from hipsmith.timing.model import constants

    rows = outcome.rows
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
                "submission": row.submission,
                "record": row.real.record,
                "case": row.real.label,
                "timing": row.real.timing,
                "real_us": row.real.time_us,
                "shipped_estimate_us": row.before.estimate_us,
                "fitted_estimate_us": row.after.estimate_us,
            }
            for row in rows
        ],
        "mean_error": {
            "shipped": mean_error(row.before.error for row in rows),
            "fitted": mean_error(row.after.error for row in rows),
            "left_out": outcome.left_out_error,
        },
        "skipped": outcome.skipped,
    }


def _print(summary: dict[str, Any]) -> None:
    for message in summary["skipped"]:
        say(plain(f"skipped {message}", "yellow"), stderr=True)
    table = Table("submission", "case", "real", "shipped model", "refitted", box=None)
    for time in summary["times"]:
        estimates = (time[f"{which}_estimate_us"] for which in ("shipped", "fitted"))
        table.add_row(
            plain(time["submission"]),
            plain(time["case"]),
            format_time(time["real_us"], time["timing"]),
            *(format_time(each, "estimated") for each in estimates),
        )
    console().print(table)
    say()
    for name, values in summary["constants"].items():
        say(f" {name}: {values['shipped']:g} to {values['fitted']:g}")
    if not summary["constants"]:
        say(" No other constants fit better than the shipped ones.")

    errors = summary["mean_error"]
    left_out = "unknown" if errors["left_out"] is None else f"{errors['left_out']:.1%}"
    say(
        f"\nmean error: {errors['shipped']:.1%} as shipped, {errors['fitted']:.1%} fitted, "
        f"{left_out} on times left out of the fit"
    )
    if summary["constants"] and (errors["left_out"] or 0) > errors["shipped"]:
        doubt = "the fit predicts unseen times no better than the shipped constants do"
        say(plain(f"{doubt}: add times of other submissions, or use --reset", "yellow"))
    if summary["file"]:
        say(plain(f"stored in {short_path(summary['file'])}; bench again before you diff", "dim"))
