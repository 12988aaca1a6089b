"""`hipsmith mcp`: serve a coding agent."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from hipsmith.cli.options import workspace_option
from hipsmith.errors import CannotJudgeError
from hipsmith.extras import install_command


@click.command("mcp")
@workspace_option
def command(workspace_path: Path | None) -> None:
    """Serve a coding agent over the Model Context Protocol.

    It offers eval, bench, profile, debug, tune, diff, results, lint and the manual on stdin and
    stdout, and keeps torch loaded between calls. It never uploads.
    """
    from hipsmith.run.process.pool import keep_warm
    from hipsmith.run.session import Session
    from hipsmith.workspace import Workspace

    if find_spec("mcp") is None:
        raise CannotJudgeError(f"this needs the protocol's SDK: run {install_command('mcp')}")
    workspace = Workspace.find(workspace_path)
    os.chdir(workspace.root)
    with keep_warm():
        with Session(workspace):  # torch loads while the SDK does
            pass
        from hipsmith.cli.agent.server import serve

        serve(workspace.name)
