"""`hipsmith submit`: check a file here, then upload it with the user's popcorn-cli."""

import shlex
import sys
import time
from pathlib import Path

import click

from hipsmith.cli.options import complete_submission, json_option, run_options, workspace_option
from hipsmith.cli.output import plain, print_json, progress, relay, say
from hipsmith.cli.reading import keep_and_print
from hipsmith.cli.report import print_findings, print_record
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import read_bytes
from hipsmith.popcorn import Reading
from hipsmith.popcorn.client import CLIENT_NAMES, Upload, command_line, find_client
from hipsmith.render import resolve_submission
from hipsmith.results import Record, Source, to_json
from hipsmith.results.lookup import MAX_SOURCE_BYTES
from hipsmith.results.record import SCHEMA
from hipsmith.rules import lint, read_target
from hipsmith.run.options import Options
from hipsmith.workspace import Workspace

_MOST_WAITS = 5


@click.command("submit")
@click.argument("submission", shell_complete=complete_submission)
@click.option(
    "--mode",
    type=click.Choice(["test", "benchmark", "leaderboard", "profile"], case_sensitive=False),
    required=True,
    help="Only leaderboard gives a score. profile prints the server's profile of the file.",
)
@click.option("--force", is_flag=True, help="Upload without checking the file here first.")
@click.option("--wait", is_flag=True, help="On a rate limit, wait it out and try again.")
@click.option("--dry-run", is_flag=True, help="Check the file and print the command; send nothing.")
@run_options
@json_option
@workspace_option
def command(
    submission: str,
    mode: str,
    force: bool,
    wait: bool,
    dry_run: bool,
    options: Options,
    as_json: bool,
    workspace_path: Path | None,
) -> None:
    """Check a submission, then upload it with popcorn-cli."""
    workspace = Workspace.find(workspace_path)
    path = resolve_submission(workspace, submission)
    source = read_bytes(path, limit=MAX_SOURCE_BYTES)
    _refuse_other_target(workspace, path, source)
    client = find_client()
    if client is None and not dry_run:
        raise CannotJudgeError(
            "popcorn-cli is not on PATH. Install it from github.com/gpu-mode/popcorn-cli, "
            "then log in with `popcorn-cli register discord`"
        )
    if not force:
        _check(workspace, path, options, as_json=as_json)

    if dry_run or client is None:
        words = command_line(client or CLIENT_NAMES[0], workspace, mode, path)
        print_json({"schema": SCHEMA, "command": words}) if as_json else say(shlex.join(words))
        return
    reading = _upload(Upload.prepare(workspace, path, source), client, mode, wait=wait)
    keep_and_print(reading, workspace, source, as_json=as_json)
    if reading.refusal and reading.refusal.retry_after_s is not None and not wait:
        say("`--wait` waits for that and tries again", stderr=True)
    sys.exit(reading.refusal.exit_code if reading.refusal else reading.record.exit_code)


def _refuse_other_target(workspace: Workspace, path: Path, source: bytes) -> None:
    """Not even `--force` gets past this, since the run could only fail."""
    target = read_target(source.decode(errors="replace"))
    if target and workspace.architecture and target != workspace.architecture:
        raise UsageError(
            f"{path.name} is built for {target}, and {workspace.name} runs on {workspace.gpu} "
            f"({workspace.architecture}), so it is not uploaded"
        )


def _check(workspace: Workspace, path: Path, options: Options, *, as_json: bool) -> None:
    """End the command unless the file passes here, or compiles for a GPU that is not here."""
    findings = lint(path, workspace, for_upload=True)
    record = Record(Source(path.stem, workspace.relative(path)), findings=findings)
    if record.passed:
        from hipsmith.run.session import Session

        with progress() as step, Session(workspace, options, progress=step, log=relay) as session:
            record = session.evaluate(path)
        record.findings += [finding for finding in findings if finding not in record.findings]
    if record.passed:
        print_findings(record.findings, stderr=True)
        say(f"{path.name} passed {len(record.cases)} cases here", stderr=True)
        return
    if record.only_compiled:
        print_findings(record.findings, stderr=True)
        say(f"{path.name}: {record.cannot_judge}", stderr=True)
        if record.logic and record.logic.unproven:
            found = "a fault" if record.logic.found_fault else "no fault"
            say(f"The emulator found {found} in its logic. {record.logic.unproven}", stderr=True)
        else:
            say("Its results, its memory accesses and its time went unchecked.", stderr=True)
        return
    print_json(to_json(record)) if as_json else print_record(record)
    reason = "fails here" if record.failed else "cannot be judged here"
    say(plain("not uploaded: ", "bold red"), f"it {reason}; --force sends it anyway", stderr=True)
    sys.exit(record.exit_code)


def _upload(upload: Upload, client: str, mode: str, *, wait: bool) -> Reading:
    for waits_left in reversed(range(_MOST_WAITS + 1)):
        say(f"uploading {upload.path.name} to {upload.workspace.name} in {mode} mode", stderr=True)
        try:
            with progress() as step:
                step("waiting for the server")
                reading = upload.send(client, mode, step)
        except KeyboardInterrupt:
            say(f"the server may still run it; the output so far is {upload.output}", stderr=True)
            raise
        pause = reading.refusal.retry_after_s if reading.refusal else None
        if pause is None or not wait or not waits_left:
            break
        say(f"rate limit: trying again in {pause + 1} s", stderr=True)
        time.sleep(pause + 1)  # the server rounds down
    return reading
