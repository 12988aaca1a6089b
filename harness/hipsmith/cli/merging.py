"""`diff --merge`, and the report on a merged file, which `tune` prints too."""

from pathlib import Path

from hipsmith.cli.output import progress, say, short_path
from hipsmith.cli.records import timed_source
from hipsmith.cli.report import print_outcome
from hipsmith.errors import UsageError
from hipsmith.files import decode_text
from hipsmith.results import Record
from hipsmith.results.compare import Comparison
from hipsmith.run.options import Options
from hipsmith.workspace import Workspace


def merge_sides(comparison: Comparison, workspace: Workspace, path: Path, *, force: bool) -> Record:
    """Write each shape's best side into one file. The best side overall takes all other shapes."""
    from hipsmith.merge import Variant, require_output, write_merged

    require_output(path, force=force)
    if comparison.combined is None or comparison.score.best is None:
        raise UsageError("no file is written: that takes passing, whole times of one kind")
    overall = comparison.score.best.side
    variants = []
    for side in sorted(comparison.sides, key=lambda each: each is overall):
        cases = [row.args for row in comparison.rows if row.best and row.best.side is side]
        if cases or side is overall:
            variants.append(Variant(side.label, decode_text(timed_source(side, workspace)), cases))
    with progress() as step:
        step(f"checking {path.name}")
        return write_merged(workspace, variants, path, Options())


def print_merged(path: Path, check: Record) -> None:
    say(f"\nwrote {short_path(path)}, and checked it")
    print_outcome(check)
