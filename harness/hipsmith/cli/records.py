"""What the commands that read the history share."""

from collections.abc import Container, Sequence

import click
from rich.text import Text

from hipsmith.cli.output import plain, say
from hipsmith.errors import UsageError
from hipsmith.results.compare import Side
from hipsmith.results.lookup import Lookup, file_hash
from hipsmith.results.store import Store
from hipsmith.workspace import Workspace

timing_option = click.option(
    "--timing",
    type=click.Choice(["leaderboard", "measured", "estimated"], case_sensitive=False),
    help="Use only records with this kind of time.",
)


def warn(message: str) -> None:
    say(plain("warning: ", "yellow"), message, stderr=True)


def open_history(workspace: Workspace) -> tuple[Lookup, list[str]]:
    """The workspace's records, and a message for each damaged one, which is also printed."""
    store = Store(workspace.results_dir)
    history = store.history()
    for message in history.skipped:
        warn(f"skipped {message}")
    return Lookup(store, history.entries, workspace.root), history.skipped


def timed_source(side: Side, workspace: Workspace) -> bytes:
    """The bytes that a side's record is about."""
    sha256 = side.record.submission.sha256
    if source := Store(workspace.results_dir).source(sha256):
        return source
    if side.source and sha256 and file_hash(side.source) == sha256:
        return side.source.read_bytes()
    raise UsageError(
        f"the source of {side.label} is not in this workspace; `hipsmith bench` keeps it, "
        "and so does `hipsmith import --submission`"
    )


def aligned(rows: Sequence[Sequence[Text]], right: Container[int] = (), gap: int = 2) -> list[Text]:
    """Rows as lines with their columns lined up. Unlike a rich table, it never breaks a figure."""
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        line = Text()
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            room = width - cell.cell_len
            before, after = (room, gap) if index in right else (0, room + gap)
            line += Text.assemble(" " * before, cell, " " * after)
        line.rstrip()
        lines.append(line)
    return lines
