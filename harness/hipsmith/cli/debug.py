"""`hipsmith debug`: the instructions of one line, with their operands."""

import dataclasses
import re
from pathlib import Path
from typing import Any, get_args

import click

from hipsmith.cli.options import (
    clang_option,
    complete_submission,
    json_option,
    timeout_option,
    workspace_option,
)
from hipsmith.cli.output import progress, publish, relay
from hipsmith.debugger.snapshot import Format, Probe, parse_place
from hipsmith.results.record import SCHEMA
from hipsmith.run.options import Options

_NUMBER = r"\s*(0x[0-9a-f]{1,8}|[0-9]{1,10})\s*"


def _number(text: str) -> int:
    return int(text, 16 if "x" in text else 10)


def _workgroup(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    """Also as a finding prints it, in brackets."""
    if text is None:
        return None
    parts = text.lower().strip("()[] ").split(",")
    if len(parts) > 3 or not all(re.fullmatch(_NUMBER, part) for part in parts):
        raise click.BadParameter("give X, X,Y or X,Y,Z")
    return (*map(_number, parts), 0, 0)[:3]


def _range(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(f"{_NUMBER}:{_NUMBER}", text.lower())
    if not match or _number(match[1]) >= _number(match[2]):
        raise click.BadParameter("give START:STOP, such as 0:16")
    return _number(match[1]), _number(match[2])


@click.command("debug")
@click.argument("submission", shell_complete=complete_submission)
@click.option("--at", "place", required=True, metavar="FILE:LINE", help="The line to stop at.")
@click.option("--case", metavar="KEY=VALUE,...", help="The case to run.  [default: the first]")
@click.option("--launch", type=int, metavar="N", help="Of those in one call, from 0.")
@click.option("--workgroup", callback=_workgroup, metavar="X,Y,Z", help="Which workgroup.")
@click.option("--wave", type=int, metavar="N", help="Which of its waves.")
@click.option(
    "--pass", "pass_number", default=0, metavar="N", help="Which time round a loop, from 0."
)
@click.option("--match", default="", metavar="TEXT", help="Only instructions that hold this text.")
@click.option("--limit", default=Probe.limit, show_default=True, help="At most so many of them.")
@click.option(
    "--format",
    type=click.Choice(get_args(Format), case_sensitive=False),
    help="How to show data.  [default: as each instruction reads it]",
)
@click.option("--lanes", callback=_range, metavar="START:STOP", help="Print only these lanes.")
@click.option(
    "--lds",
    callback=_range,
    is_flag=False,
    flag_value="0:1024",
    metavar="[START:STOP]",
    help="Also show these bytes of LDS.  [default: 0:1024]",
)
@timeout_option
@clang_option
@workspace_option
@json_option
def command(
    submission: str,
    place: str,
    case: str | None,
    lanes: tuple[int, int] | None,
    timeout: float,
    clang: Path | None,
    workspace_path: Path | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Show a line's instructions, with their operands in each lane.

    It runs one case on the emulator, right or wrong. Without --launch, --workgroup or --wave, it
    takes the first that executes the line. FILE may be the end of a path, such as sums.h.
    """
    from hipsmith.cli.debug_report import print_snapshot
    from hipsmith.render import resolve_submission
    from hipsmith.run.session import Session
    from hipsmith.workspace import Workspace

    probe = Probe(*parse_place(place), **chosen)
    workspace = Workspace.find(workspace_path)
    args = workspace.parse_case(case) if case else None
    options = Options(backend="emu", timeout=timeout, clang=clang)
    with progress() as step, Session(workspace, options, progress=step, log=relay) as session:
        snapshot = session.debug(resolve_submission(workspace, submission), probe, args)
    publish({"schema": SCHEMA, **dataclasses.asdict(snapshot)}, as_json=as_json)
    if not as_json:
        print_snapshot(snapshot, range(*lanes) if lanes else None)
