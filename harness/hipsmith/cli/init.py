"""`hipsmith init`: make a workspace."""

import shlex
from pathlib import Path

import click

from hipsmith.cli.output import plain, progress, say
from hipsmith.cli.report import print_findings
from hipsmith.workspace import Workspace
from hipsmith.workspace.starters import STARTERS, create_workspace, starter_files


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--task",
    type=click.Choice(STARTERS, case_sensitive=False),
    help=f"minimal is a vector sum, to rewrite.  [default: {STARTERS[0]}]",
)
@click.option(
    "--from",
    "source",
    type=click.Path(exists=True, path_type=Path),
    metavar="TASK.yml",
    help="Adopt a problem of gpu-mode/reference-kernels instead.",
)
@click.option("--name", help="With --from: the leaderboard.  [default: as its competition says]")
@click.option("--gpu", help="With --from: its GPU.  [default: as its competition says]")
def command(
    folder: Path, task: str | None, source: Path | None, name: str | None, gpu: str | None
) -> None:
    """Make a workspace in DIR. No file that exists is replaced."""
    if source and task:
        raise click.UsageError("Give --task or --from, but not both.")
    if not source and (name or gpu):
        raise click.UsageError("--name and --gpu go with --from.")
    files, warnings = (
        _adopt(source, name, gpu) if source else (starter_files(task or STARTERS[0]), [])
    )
    create_workspace(folder, files)

    workspace = Workspace.find(folder)
    counts = f"{len(workspace.tests)} tests and {len(workspace.benchmarks)} benchmarks"
    say(f"{folder} is a workspace for {workspace.name} on {workspace.gpu}, with {counts}.")
    if source:
        _describe_adoption(workspace, warnings)
    starters = sorted(Path(file) for file in files if file.startswith("submissions/"))
    first = next((path.stem for path in starters), "YOUR_FILE.py")
    say(f"\n    cd {shlex.quote(str(folder))}\n    hipsmith eval {shlex.quote(first)}")


def _adopt(source: Path, name: str | None, gpu: str | None) -> tuple[dict[str, bytes], list[str]]:
    from hipsmith.adopt import adopt_task

    with progress() as step:
        step("running the task's reference for the shapes of its inputs")
        adoption = adopt_task(source, name=name, gpu=gpu)
    return adoption.files, adoption.warnings


def _describe_adoption(workspace: Workspace, warnings: list[str]) -> None:
    from hipsmith.run import capacity

    names = dict(enumerate(workspace.input_names))
    written = ", ".join(names.get(index, str(index)) for index in workspace.outputs) or "none"
    say(f"Inputs that a submission may write: {written}. Check that in leaderboard.yaml.")
    for warning in warnings:
        say(plain("warning: ", "yellow"), warning, stderr=True)
    if cases := capacity.too_large(workspace, workspace.cases):
        print_findings([capacity.left_out(workspace, cases)], stderr=True)
