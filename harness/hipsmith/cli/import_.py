"""`hipsmith import`: a record from saved popcorn-cli output."""

import dataclasses
import sys
from pathlib import Path

import click

from hipsmith.cli.options import json_option, workspace_option
from hipsmith.cli.reading import keep_and_print
from hipsmith.errors import UsageError
from hipsmith.files import read_bytes
from hipsmith.popcorn import read_output
from hipsmith.render import find_recipe, resolve_submission
from hipsmith.results import Source
from hipsmith.results.lookup import MAX_SOURCE_BYTES, steps_back
from hipsmith.workspace import Workspace


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--submission", metavar="SUBMISSION", help="The file that was uploaded.")
@click.option("--name", help="The record's name.  [default: the submission's, or else FILE's]")
@click.option(
    "--mode",
    type=click.Choice(["test", "benchmark", "leaderboard"], case_sensitive=False),
    help="The run's mode, for text that does not say.",
)
@click.option("--device", metavar="NAME", help="The GPU, for text that does not say.")
@click.option(
    "--author", help="Whose file it is, if not yours. `calibrate` leaves each out in turn."
)
@json_option
@workspace_option
def command(
    file: Path,
    submission: str | None,
    name: str | None,
    mode: str | None,
    device: str | None,
    author: str | None,
    as_json: bool,
    workspace_path: Path | None,
) -> None:
    """Make a record from saved popcorn-cli output.

    FILE may be a whole terminal capture, a paste behind // or #, the official evaluator's log,
    or - for stdin.
    """
    if name and (not name.isprintable() or steps_back(name)[1]):
        raise UsageError(f"--name {name!r} must be one line, and not end in ~ and a number")
    workspace = Workspace.find(workspace_path)
    is_stdin = str(file) == "-"
    reading = read_output(Path("/dev/stdin") if is_stdin else file, workspace, mode, device)
    record, source = reading.record, None
    record.author = author
    if submission is not None:
        path = _uploaded_file(workspace, submission)
        source = read_bytes(path, limit=MAX_SOURCE_BYTES)
        record.submission = Source(path.stem, workspace.relative(path))
    if name:
        record.submission = dataclasses.replace(record.submission, name=name.removesuffix(".py"))
    keep_and_print(reading, workspace, source, as_json=as_json)
    sys.exit(reading.refusal.exit_code if reading.refusal else record.exit_code)


def _uploaded_file(workspace: Workspace, submission: str) -> Path:
    """A recipe is not rendered again here: that would tie an old run to newer code."""
    recipe = find_recipe(workspace, submission)
    if recipe is None:
        return resolve_submission(workspace, submission)
    if not recipe.with_suffix(".py").is_file():
        raise UsageError(f"{submission} has not been rendered; name the file that was uploaded")
    return recipe.with_suffix(".py")
