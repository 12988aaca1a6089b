"""Storing and printing what the leaderboard said, for `submit` and `import`."""

import dataclasses

from hipsmith.cli.output import print_json, say, short_path
from hipsmith.cli.report import print_findings, print_record
from hipsmith.popcorn import Reading
from hipsmith.results import Store, to_json
from hipsmith.workspace import Workspace


def keep_and_print(
    reading: Reading, workspace: Workspace, source: bytes | None, *, as_json: bool
) -> None:
    record, refusal = reading.record, reading.refusal
    try:
        if not as_json:  # before saving, so that a full disk does not hide the result
            if reading.profile:
                say(reading.profile, "\n")
            print_findings(record.findings) if refusal else print_record(record)
    finally:  # nor does a closed pipe lose it
        if reading.judged_the_file:
            saved = Store(workspace.results_dir).save(record, source)
            say(f"saved {short_path(saved)}", stderr=True)
    if as_json:
        more = {"refusal": refusal and dataclasses.asdict(refusal), "profile": reading.profile}
        print_json(to_json(record) | more)
