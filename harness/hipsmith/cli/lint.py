"""`hipsmith lint`: what the server would refuse."""

import sys
from pathlib import Path

import click

from hipsmith.cli.options import complete_submission, json_option, strict_option, workspace_option
from hipsmith.cli.output import publish
from hipsmith.cli.report import print_record
from hipsmith.results import Finding, Record, Source, to_json


@click.command("lint")
@click.argument("submission", shell_complete=complete_submission)
@strict_option
@workspace_option
@json_option
def command(submission: str, strict: bool, workspace_path: Path | None, as_json: bool) -> None:
    """Report what the server would refuse.

    SUBMISSION is a recipe's name or the path of a file. Nothing is compiled or run.
    """
    from hipsmith.render import BannedWordError, resolve_submission
    from hipsmith.rules import lint
    from hipsmith.workspace import Workspace

    workspace = Workspace.find(workspace_path)
    try:
        path = resolve_submission(workspace, submission)
        source = Source(path.stem, workspace.relative(path))
        findings = lint(path, workspace, for_upload=True)
    except BannedWordError as error:
        source = Source(Path(submission).stem)
        findings = [Finding("rule", "error", error.message, error.file, error.line)]
    if strict:  # neither the deadline nor a rule that went unchecked is about the file
        findings = [
            each.as_error() if each.kind == "rule" and each.file else each for each in findings
        ]
    record = Record(source, leaderboard=workspace.name, findings=findings)
    publish(to_json(record), as_json=as_json)
    if not as_json:
        print_record(record)
    sys.exit(record.exit_code)
