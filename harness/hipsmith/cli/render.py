"""`hipsmith render`."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from hipsmith.cli.options import complete_submission, json_option, workspace_option
from hipsmith.cli.output import print_json, say, short_path
from hipsmith.cli.report import print_findings
from hipsmith.errors import UsageError
from hipsmith.render import (
    BannedWordError,
    is_current,
    list_recipes,
    load_recipe,
    render_recipe,
    require_recipe,
    write_rendered,
)
from hipsmith.results.record import SCHEMA, Finding
from hipsmith.rules import lint_bytes
from hipsmith.workspace import Workspace


@click.command("render")
@click.argument("names", metavar="RECIPE...", nargs=-1, shell_complete=complete_submission)
@click.option("--all", "every", is_flag=True, help="Render every recipe in submissions/.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write here instead; - is stdout.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if a file is out of date.")
@click.option("--force", is_flag=True, help="Replace a file even if it was edited by hand.")
@json_option
@workspace_option
def command(
    names: tuple[str, ...],
    every: bool,
    output: Path | None,
    check: bool,
    force: bool,
    as_json: bool,
    workspace_path: Path | None,
) -> None:
    """Turn recipes into single-file submissions.

    RECIPE is a name in submissions/ or the path of a .yaml file. NAME.py is written beside it.
    """
    if bool(names) == every:
        raise click.UsageError("Name a recipe or give --all, but not both.")
    workspace = Workspace.find(workspace_path)
    recipes = list_recipes(workspace) if every else [require_recipe(workspace, n) for n in names]
    if not recipes:
        raise UsageError("holds no recipe", file=str(workspace.submissions_dir))
    if output and len(recipes) > 1:
        raise click.UsageError("--output takes one recipe.")
    to_stdout = output == Path("-")
    if to_stdout and (check or as_json):
        raise click.UsageError("--output - goes with neither --check nor --json.")

    files, findings = [], []
    for recipe in recipes:
        path = output if output and not to_stdout else recipe.with_suffix(".py")
        text, found = _render(workspace, recipe, path)
        findings += found
        if text is None:
            status = "refused"
        elif to_stdout:
            click.echo(text.encode(), nl=False)
            continue
        elif check:
            status = "up to date" if is_current(path, text) else "out of date"
        else:
            status = "written" if write_rendered(path, text, force=force) else "up to date"
        files.append({"recipe": recipe.stem, "path": str(path), "status": status})
        if not as_json:
            say(f"{short_path(path)}: {status}", stderr=to_stdout)

    passed = all(file["status"] in ("written", "up to date") for file in files)
    if as_json:
        report = {"files": files, "findings": [asdict(finding) for finding in findings]}
        print_json({"schema": SCHEMA, "passed": passed} | report)
    else:
        print_findings(findings, stderr=to_stdout)
    sys.exit(0 if passed else 1)


def _render(workspace: Workspace, recipe: Path, path: Path) -> tuple[str | None, list[Finding]]:
    """The text, unless the server would refuse it, and what lint says of it."""
    try:
        text = render_recipe(workspace, load_recipe(workspace, recipe))
    except BannedWordError as error:
        return None, [Finding("rule", "error", error.message, error.file, error.line)]
    findings = lint_bytes(text.encode(), path, workspace)
    return None if any(finding.severity == "error" for finding in findings) else text, findings
