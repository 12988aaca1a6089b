"""`hipsmith bench`: check and time submissions, and store a record of each."""

import sys
from pathlib import Path

import click

from hipsmith.cli.options import (
    case_option,
    complete_submission,
    json_option,
    run_options,
    timing_options,
    workspace_option,
)
from hipsmith.cli.output import plain, print_error, progress, publish, relay, say
from hipsmith.cli.report import print_record
from hipsmith.errors import UsageError
from hipsmith.results import Record, Store, to_json
from hipsmith.results.record import SCHEMA
from hipsmith.run.options import Options


class _DeferringStore(Store):
    """Keeps a failure to write for later, so that a full disk does not cost the times."""

    failure: UsageError | None = None

    def save(self, record: Record, source: bytes | None = None) -> Path:
        try:
            return super().save(record, source)
        except UsageError as error:
            self.failure, record.id = error, None
            return self.folder


@click.command("bench")
@click.argument(
    "submissions",
    nargs=-1,
    required=True,
    metavar="SUBMISSION...",
    shell_complete=complete_submission,
)
@case_option
@timing_options
@run_options
@workspace_option
@json_option
def command(
    submissions: tuple[str, ...],
    case_specs: tuple[str, ...],
    options: Options,
    workspace_path: Path | None,
    as_json: bool,
) -> None:
    """Check and time submissions, and store the results.

    A GPU measures the benchmark cases by the official protocol, with several submissions taking
    turns. The emulator estimates them.
    """
    from hipsmith.render import resolve_submission
    from hipsmith.run.session import Session
    from hipsmith.workspace import Workspace

    workspace = Workspace.find(workspace_path)
    cases = [workspace.parse_case(spec) for spec in case_specs] or None
    store = _DeferringStore(workspace.results_dir)
    with progress() as step, Session(workspace, options, progress=step, log=relay) as session:
        paths = [resolve_submission(workspace, name) for name in submissions]
        records = session.bench(paths, cases, store=store)

    codes = {record.exit_code for record in records}
    if not as_json:
        for index, record in enumerate(records):
            if index:
                say()
            print_record(record)
            if record.id:
                say(plain(f"stored as {record.id}", "dim"))
    objects = [to_json(record) for record in records]
    together = {"schema": SCHEMA, "passed": codes == {0}, "records": objects}
    publish(objects[0] if len(objects) == 1 else together, as_json=as_json)
    if store.failure:
        print_error(store.failure, as_json=False)
        sys.exit(store.failure.exit_code)
    sys.exit(1 if 1 in codes else max(codes))
