"""What the commands that read the history share."""

from collections.abc import Container, Sequence

import click
from rich.text import Text

from hipsmith.cli.output import plain, say
from hipsmith.results.lookup import Lookup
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
