"""`hipsmith results`: the history of runs, and the source of any of them."""

import re
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from hipsmith.cli.options import export_option, json_option, workspace_option
from hipsmith.cli.output import plain, publish, say, write_export
from hipsmith.cli.records import aligned, open_history, timing_option
from hipsmith.errors import UsageError
from hipsmith.files import write_atomically
from hipsmith.results.listing import Group, group_history
from hipsmith.results.lookup import SHORT_ID, Lookup, file_hash
from hipsmith.results.record import SCHEMA
from hipsmith.results.store import IndexEntry
from hipsmith.workspace import Workspace

_USUAL_LIMIT = 20
_VERDICTS = {0: ("passed", "green"), 1: ("failed", "red"), 3: ("not judged", "yellow")}


@click.command("results")
@click.argument("names", nargs=-1, metavar="[SUBMISSION]...")
@timing_option
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Records in each group; 0 for all.  [default: {_USUAL_LIMIT}; all with --json]",
)
@click.option("--restore", metavar="RECORD", help="Write the source of this id, name or file.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where --restore writes.  [default: NAME-ID.py]",
)
@click.option("--force", is_flag=True, help="Let --restore replace a file.")
@export_option("html", "a self-contained page that plots the history")
@json_option
@workspace_option
def command(
    names: tuple[str, ...],
    timing: str | None,
    limit: int | None,
    restore: str | None,
    output: Path | None,
    force: bool,
    html: Path | None,
    as_json: bool,
    workspace_path: Path | None,
) -> None:
    """List past runs, best first, or restore the source of one.

    Leaderboard times, measured times and estimates are ranked apart.
    """
    if str(html) == "-" and as_json:
        raise UsageError("only one format can go to stdout")
    workspace = Workspace.find(workspace_path)
    lookup, skipped = open_history(workspace)
    if restore is not None:
        _restore(lookup, restore, output, force=force, as_json=as_json)
        return
    if output is not None:
        raise UsageError("--output goes with --restore")

    wanted = {entry.file for name in names for entry in lookup.matching(name)}
    entries = [
        entry
        for entry in lookup.entries
        if (not names or entry.file in wanted) and timing in (None, entry.timing)
    ]
    groups = group_history(entries, workspace.name, workspace.benchmarks)
    if html:
        from hipsmith.pages.history import history_page

        write_export(html, history_page(workspace.name, groups).encode())
    if limit is None:
        limit = 0 if as_json else _USUAL_LIMIT
    listed = [(each, group) for group in groups for each in group.entries[: limit or None]]
    records = [_entry_json(entry, group, workspace) for entry, group in listed]
    publish({"schema": SCHEMA, "records": records, "skipped": skipped}, as_json=as_json)
    if as_json or html:
        return
    if not groups:
        say("No record matches." if lookup.entries else "No records yet: run `hipsmith bench`.")
    else:
        for index, group in enumerate(groups):
            say(plain(("\n" if index else "") + group.title[0].upper() + group.title[1:], "bold"))
            _print_entries(group.entries, limit)


def _entry_json(entry: IndexEntry, group: Group, workspace: Workspace) -> dict[str, Any]:
    keys = ("id", "name", "created", "timing", "device", "phase", "score_us", "partial", "sha256")
    return {key: getattr(entry, key) for key in keys} | {
        "passed": entry.exit_code == 0,
        "group": group.title,
        "file": f"{workspace.results_dir}/{entry.file}",
    }


def _print_entries(entries: list[IndexEntry], limit: int) -> None:
    rows = []
    for entry in entries[: limit or None]:
        outcome = plain(*_VERDICTS[entry.exit_code])
        if entry.exit_code == 0 and entry.score_us is not None:
            outcome = plain(f"{entry.score_us:.2f} µs {entry.timing or 'unlabelled'}")
        date = plain(entry.created[:16].replace("T", " "), "dim")
        rows.append([plain(entry.id[:SHORT_ID], "dim"), date, outcome, plain(entry.name)])
    say(Text("\n").join(Text("  ") + line for line in aligned(rows, right=[2])))
    if 0 < limit < len(entries):
        say(f"  and {len(entries) - limit:,} more; --limit 0 lists all")


def _restore(lookup: Lookup, spec: str, path: Path | None, *, force: bool, as_json: bool) -> None:
    record = lookup.one(spec)
    sha256, short_id = record.submission.sha256, (record.id or "")[:SHORT_ID]
    source = lookup.store.source(sha256)
    if sha256 is None:
        raise UsageError(f"record {short_id} has no source: it was imported without --submission")
    if source is None:
        raise UsageError(f"the stored source of record {short_id} is missing or damaged")

    path = path or Path(
        re.sub(r"[^\w-]+", "_", f"{record.submission.name[:80]}-{short_id}") + ".py"
    )
    if path.exists() and not path.is_file():
        raise UsageError("is not a regular file", file=str(path))
    if path.exists() and not force and file_hash(path) != sha256:
        raise UsageError("holds something else; --force replaces it", file=str(path))
    write_atomically(path.resolve(), source)
    restored = {"schema": SCHEMA, "id": record.id, "sha256": sha256, "file": str(path)}
    publish(restored, as_json=as_json)
    if not as_json:
        say(f"wrote {path}, the source of {record.submission.name} in record {short_id}")
