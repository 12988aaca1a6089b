"""`hipsmith eval`: check a submission against the reference."""

import sys
from pathlib import Path

import click

from hipsmith.cli.options import (
    case_option,
    complete_submission,
    json_option,
    run_options,
    workspace_option,
)
from hipsmith.cli.output import progress, publish, relay
from hipsmith.cli.report import print_record
from hipsmith.errors import UsageError
from hipsmith.results import to_json
from hipsmith.run.options import Options


@click.command("eval")
@click.argument("submission", shell_complete=complete_submission)
@case_option
@click.option("--watch", is_flag=True, help="Check again on every save, smallest case first.")
@click.option(
    "--dump",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="Save the inputs, output and expected values of each wrong case, for torch.load.",
)
@run_options
@workspace_option
@json_option
def command(
    submission: str,
    case_specs: tuple[str, ...],
    watch: bool,
    options: Options,
    workspace_path: Path | None,
    as_json: bool,
) -> None:
    """Check a submission against the reference.

    SUBMISSION is a recipe's name or the path of a .py file. It is linted, then run on every test
    and benchmark case. Its code runs with your rights.
    """
    from hipsmith.render import resolve_submission
    from hipsmith.run.session import Session
    from hipsmith.workspace import Workspace

    workspace = Workspace.find(workspace_path)
    cases = [workspace.parse_case(spec) for spec in case_specs] or None
    if watch:
        if as_json:
            raise UsageError("--watch never ends, so it cannot print the one object of --json")
        from hipsmith.cli.watch import keep_checking

        keep_checking(workspace, submission, case_specs, options)

    with progress() as step, Session(workspace, options, progress=step, log=relay) as session:
        record = session.evaluate(resolve_submission(workspace, submission), cases)
    publish(to_json(record), as_json=as_json)
    if not as_json:
        print_record(record)
    sys.exit(record.exit_code)
