"""`hipsmith init`: make a workspace."""

import shlex
from pathlib import Path

import click

from hipsmith.cli.output import say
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
    from hipsmith.workspace.adopt import adopt_task

    if source and task:
        raise click.UsageError("Give --task or --from, but not both.")
    if not source and (name or gpu):
        raise click.UsageError("--name and --gpu go with --from.")
    files = adopt_task(source, name=name, gpu=gpu) if source else starter_files(task or STARTERS[0])
    create_workspace(folder, files)

    workspace = Workspace.find(folder)
    counts = f"{len(workspace.tests)} tests and {len(workspace.benchmarks)} benchmarks"
    say(f"{folder} is a workspace for {workspace.name} on {workspace.gpu}, with {counts}.")
    if source:
        written = ", ".join(workspace.input_names[index] for index in workspace.outputs) or "none"
        say(f"Inputs that a submission may write: {written}. Check that in leaderboard.yaml.")
    starters = sorted(Path(file) for file in files if file.startswith("submissions/"))
    hip = [path for path in starters if "hip" in path.stem.lower()] if source else []
    first = next((path.stem for path in (*hip, *starters)), "YOUR_FILE.py")
    say(f"\n    cd {shlex.quote(str(folder))}\n    hipsmith eval {shlex.quote(first)}")
