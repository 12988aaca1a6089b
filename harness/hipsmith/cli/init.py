"""`hipsmith init`: make a workspace."""

import shlex
from pathlib import Path

import click

from hipsmith.cli.options import json_option
from hipsmith.cli.output import plain, print_json, progress, say
from hipsmith.cli.report import print_findings
from hipsmith.results.record import SCHEMA
from hipsmith.starters import (
    AGENT_NOTES,
    STARTERS,
    create_workspace,
    render_missing,
    starter_files,
    write_agent_notes,
)
from hipsmith.workspace import Workspace


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--task",
    type=click.Choice(STARTERS, case_sensitive=False),
    help=f"A built-in problem. minimal is a vector sum, to rewrite.  [default: {STARTERS[0]}]",
)
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, path_type=Path),
    metavar="TASK.yml",
    help="Adopt a problem of gpu-mode/reference-kernels instead.",
)
@click.option("--name", help="With --from: the leaderboard.  [default: as its competition says]")
@click.option("--gpu", help="The GPU, such as H100.  [default: as the competition says]")
@json_option
def command(
    folder: Path,
    task: str | None,
    source: Path | None,
    name: str | None,
    gpu: str | None,
    as_json: bool,
) -> None:
    """Make a workspace in DIR. No file that exists is replaced."""
    if source and task:
        raise click.UsageError("Give --task or --from, but not both.")
    if not source and name:
        raise click.UsageError("--name goes with --from.")
    files, warnings = (
        _adopt(source, name, gpu) if source else (starter_files(task or STARTERS[0], gpu), [])
    )
    create_workspace(folder, files)

    workspace = Workspace.find(folder)
    notes = [AGENT_NOTES] if write_agent_notes(workspace) else []
    written = sorted([*files, *render_missing(workspace, files), *notes])
    if source:
        _warn_of_adoption(workspace, warnings)
    starters = [Path(file).stem for file in sorted(files) if file.startswith("submissions/")]
    outputs = [dict(enumerate(workspace.input_names)).get(at, str(at)) for at in workspace.outputs]
    if as_json:
        board = {"leaderboard": workspace.name, "gpu": workspace.gpu, "outputs": outputs}
        cases = {"tests": workspace.tests, "benchmarks": workspace.benchmarks}
        made = {"workspace": str(workspace.root), "files": written, "submissions": starters}
        print_json(
            {"schema": SCHEMA, "passed": True, **made, **board, **cases, "warnings": warnings}
        )
        return
    counts = f"{len(workspace.tests)} tests and {len(workspace.benchmarks)} benchmarks"
    say(f"{folder} is a workspace for {workspace.name} on {workspace.gpu}, with {counts}.")
    if source:
        names = ", ".join(outputs) or "none"
        say(f"Inputs that a submission may write: {names}. Check that in leaderboard.yaml.")
    first = "tuned" if "tuned" in starters else next(iter(starters), "YOUR_FILE.py")
    say(f"\n    cd {shlex.quote(str(folder))}\n    hipsmith eval {shlex.quote(first)}")


def _adopt(source: Path, name: str | None, gpu: str | None) -> tuple[dict[str, bytes], list[str]]:
    from hipsmith.adopt import adopt_task

    with progress() as step:
        step("running the task's reference for the shapes of its inputs")
        adoption = adopt_task(source, name=name, gpu=gpu)
    return adoption.files, adoption.warnings


def _warn_of_adoption(workspace: Workspace, warnings: list[str]) -> None:
    from hipsmith.run import capacity

    for warning in warnings:
        say(plain("warning: ", "yellow"), warning, stderr=True)
    if cases := capacity.too_large(workspace, workspace.cases):
        print_findings([capacity.left_out(workspace, cases)], stderr=True)
