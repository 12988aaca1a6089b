"""Options that several commands share."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from hipsmith.errors import HipsmithError
from hipsmith.run.capabilities import CHOICES
from hipsmith.run.options import Options

Command = Callable[..., Any]

MOST_THREADS = 1024
LONGEST_TIMEOUT = 86_400
LARGEST_FLUSH = 1024


def complete_submission(
    context: click.Context, _: click.Parameter, typed: str
) -> list[CompletionItem]:
    """For `shell_complete`: the names in submissions/ that fit, or else any file."""
    from hipsmith.workspace import Workspace

    names: set[str] = set()
    with contextlib.suppress(HipsmithError, OSError):
        files = Workspace.find(context.params.get("workspace_path")).submissions_dir.iterdir()
        names = {file.stem for file in files if file.suffix in (".yaml", ".yml", ".py")}
    fitting = sorted(name for name in names if name.startswith(typed) and name.isprintable())
    return [CompletionItem(name) for name in fitting] or [CompletionItem(typed, type="file")]


workspace_option = click.option(
    "--workspace",
    "workspace_path",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder with leaderboard.yaml.  [default: found upward from here]",
)

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)

case_option = click.option(
    "--case",
    "case_specs",
    multiple=True,
    metavar="KEY=VALUE,...",
    help="Run this case instead of the task's. May be repeated.",
)

timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(min=0, max=LONGEST_TIMEOUT, min_open=True),
    default=Options.timeout,
    show_default=True,
    metavar="SECONDS",
    help="Time limit for one call of the submission.",
)
clang_option = click.option(
    "--clang",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    metavar="PATH",
    help="Emulator: parse HIP with this clang instead of the bundled one.",
)

strict_option = click.option(
    "--strict", is_flag=True, help="Treat every warning about the file as an error."
)


def export_option(name: str, what: str) -> Callable[[Command], Command]:
    kind = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
    return click.option(
        f"--{name}", type=kind, callback=_no_source, help=f"Write {what}; - for stdout."
    )


def _no_source(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (".py", ".yaml", ".yml", ".hip", ".cu", ".h"):
        raise click.BadParameter(f"{path} is named like source code, which this would overwrite.")
    return path


_RUN_OPTIONS = (
    click.option(
        "--backend",
        type=click.Choice(CHOICES, case_sensitive=False),
        default="auto",
        show_default=True,
        help="auto uses a GPU that can run the file, else the emulator, or compile for NVIDIA.",
    ),
    click.option("--host", metavar="NAME", help="Run on this machine, which `ssh NAME` reaches."),
    timeout_option,
    strict_option,
    click.option(
        "--no-sanitize",
        "sanitize",
        flag_value=False,
        default=True,
        help="Do not look for races, overruns, missing waits and the like.",
    ),
    click.option(
        "--schedule-seed",
        type=click.IntRange(min=0, max=2**63 - 1),
        metavar="N",
        help="Emulator: vary the order of waves and workgroups, reproducibly.",
    ),
    click.option(
        "--threads",
        type=click.IntRange(min=1, max=MOST_THREADS),
        metavar="N",
        help="Emulator: host threads.  [default: one for each core]",
    ),
    clang_option,
)


def run_options(command: Command) -> Command:
    """Add the flags of a command that runs a submission. It receives them as `options`."""

    @functools.wraps(command)
    def collect(**given: Any) -> Any:
        chosen = {item.name: given.pop(item.name) for item in fields(Options) if item.name in given}
        return command(options=Options(**chosen), **given)

    decorated: Command = collect
    for option in reversed(_RUN_OPTIONS):
        decorated = option(decorated)
    return decorated


def timing_options(command: Command) -> Command:
    """Add the flags of a command that measures. Put it above `run_options`, which collects them."""
    ranked = click.option(
        "--ranked",
        is_flag=True,
        help="GPU: make new inputs for every timed call and check each, as the ranked run does.",
    )
    flush = click.option(
        "--flush",
        "flush_gib",
        type=click.FloatRange(min=0, max=LARGEST_FLUSH, min_open=True),
        metavar="GIB",
        help="GPU: memory overwritten before each sample.  [default: scaled to the card]",
    )
    contexts = click.option(
        "--contexts",
        type=click.IntRange(1, 100),
        default=Options.contexts,
        show_default=True,
        metavar="N",
        help="GPU: fresh contexts over which each file's samples are spread.",
    )
    return ranked(flush(contexts(command)))
