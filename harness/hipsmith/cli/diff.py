"""`hipsmith diff`: records side by side."""

import codecs
import dataclasses
import hashlib
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hipsmith.cli.comparison import print_comparison
from hipsmith.cli.explanation import explain_sides, print_explanations
from hipsmith.cli.merging import merge_sides, print_merged
from hipsmith.cli.options import export_option, json_option, workspace_option
from hipsmith.cli.output import publish, say, write_export
from hipsmith.cli.records import open_history, timing_option, warn
from hipsmith.errors import HipsmithError, UsageError
from hipsmith.files import read_text, write_atomically
from hipsmith.render import combine_recipes, find_recipe, load_recipe, render_recipe
from hipsmith.render.seal import is_untouched
from hipsmith.results import export, to_json
from hipsmith.results.compare import Comparison, Side, compare
from hipsmith.results.gate import check_regression
from hipsmith.results.lookup import MAX_SOURCE_BYTES, Lookup, file_hash, is_record_file
from hipsmith.results.store import Store
from hipsmith.workspace import Workspace

if TYPE_CHECKING:
    from hipsmith.timing.contrast import Explanation


def _percent(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not re.fullmatch(r"(?:[0-9]{1,9}\.?[0-9]*|\.[0-9]+) ?%?", text):
        raise click.BadParameter(f"{text!r} is not a percentage such as 2.5.")
    return float(text.removesuffix("%"))


@click.command("diff")
@click.argument("specs", nargs=-1, required=True, metavar="BASELINE OTHER...")
@timing_option
@click.option("--mixed", is_flag=True, help="Compare across devices or kinds of timing.")
@click.option(
    "--drift",
    metavar="PERCENT",
    callback=_percent,
    help="How much a whole run varies.  [default: 0.4 to 0.8, more if very short]",
)
@click.option(
    "--fail-above",
    metavar="PERCENT",
    callback=_percent,
    help="Exit 1 if a side is this much slower than the baseline, beyond noise.",
)
@click.option("--write-recipe", metavar="NAME", help="Write a recipe of the best for each shape.")
@click.option(
    "-o",
    "--merge",
    "merged",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.py",
    help="Write one submission that runs the best side for each shape.",
)
@click.option("--force", is_flag=True, help="Let --write-recipe and --merge replace a file.")
@click.option("--explain", is_flag=True, help="Show the figures in which the sides differ.")
@export_option("csv", "CSV")
@export_option("markdown", "Markdown")
@export_option("html", "a self-contained report with plots")
@json_option
@workspace_option
def command(
    specs: tuple[str, ...],
    timing: str | None,
    mixed: bool,
    drift: float | None,
    fail_above: float | None,
    write_recipe: str | None,
    merged: Path | None,
    force: bool,
    explain: bool,
    as_json: bool,
    workspace_path: Path | None,
    **exports: Path | None,
) -> None:
    """Compare records, case by case and by score.

    Each side is a name, a submission's path, a record's id or a record file. A name means its
    latest record, and NAME~1 the one before.
    """
    if len(specs) < 2:
        raise UsageError(f"diff needs two sides; `{specs[0]}~1 {specs[0]}` compares its last runs")
    to_stdout = [path for path in exports.values() if str(path) == "-"]
    if len(to_stdout) + as_json > 1:
        raise UsageError("only one format can go to stdout")

    workspace = _find_workspace(workspace_path, needed=not all(map(is_record_file, specs)))
    here = Path.cwd()
    lookup = open_history(workspace)[0] if workspace else Lookup(Store(here), [], here)
    sides = lookup.sides(specs, timing)
    for side in sides:
        side.stale = _staleness(side, workspace)
    comparison = compare(sides, allow_mixed=mixed, drift=None if drift is None else drift / 100)
    if write_recipe is not None:
        _write_recipe(comparison, workspace or Workspace.find(), write_recipe, force=force)
    if explain and to_stdout and str(exports["html"]) != "-":
        raise UsageError(
            "--explain prints to stdout, so only --html, which includes it, can go there"
        )
    explanations = explain_sides(comparison, workspace or Workspace.find()) if explain else None
    check = None
    if merged:
        check = merge_sides(comparison, workspace or Workspace.find(), merged, force=force)

    if not as_json and not to_stdout:
        print_comparison(comparison)
        print_explanations(comparison, explanations or [])
        if merged and check:
            print_merged(merged, check)
    for note in comparison.notes:
        warn(note)
    for form, path in exports.items():
        if path is not None:
            _export(comparison, explanations or [], form, path)
    more: dict[str, Any] = {
        "explanations": explanations and [dataclasses.asdict(each) for each in explanations],
        "merged": check and to_json(check),
        "passed": check is None or check.passed,
    }
    _finish(comparison, fail_above, more, as_json=as_json)
    if check:
        sys.exit(check.exit_code)


def _find_workspace(path: Path | None, *, needed: bool) -> Workspace | None:
    try:
        return Workspace.find(path)
    except UsageError:
        if needed or path is not None:
            raise
        return None


def _staleness(side: Side, workspace: Workspace | None) -> str | None:
    """Whether benching this side now would run other bytes than its record did."""
    path, recorded = side.source, side.record.submission.sha256
    if path is None or recorded is None:
        return None
    now, changed = file_hash(path), f"{path.name} has changed"
    recipe = _recipe_of(path, workspace) if workspace else None
    if workspace and recipe:
        try:
            if now is None or is_untouched(read_text(path, limit=MAX_SOURCE_BYTES)):
                changed = f"{recipe.name} or one of its templates has changed"
                now = _rendered_hash(workspace, recipe)
        except HipsmithError:
            now = "no longer renders"
    if now in (None, recorded):
        return None
    return f"the record of {side.label} is stale, older than its source: {changed}"


def _recipe_of(path: Path, workspace: Workspace) -> Path | None:
    return find_recipe(workspace, str(path.absolute().with_suffix(""))) if path.name else None


def _rendered_hash(workspace: Workspace, recipe: Path) -> str:
    text = render_recipe(workspace, load_recipe(workspace, recipe))
    return hashlib.sha256(text.encode()).hexdigest()


def _write_recipe(comparison: Comparison, workspace: Workspace, name: str, *, force: bool) -> None:
    recipes = {side.label: _benched_recipe(side, workspace) for side in comparison.sides}
    if comparison.combined is None or comparison.score.best is None:
        raise UsageError("no recipe is written: that takes passing, whole times of one kind")
    choices = [(row.args, recipes[row.best.side.label]) for row in comparison.rows if row.best]
    text = combine_recipes(workspace, choices, recipes[comparison.score.best.side.label])

    is_name = re.fullmatch(r"\w[\w.+-]*", name) and not name.endswith((".yaml", ".yml"))
    if not is_name and not name.endswith((".yaml", ".yml")):
        raise UsageError(f"{name!r} is neither a plain name nor the path of a .yaml file")
    path = workspace.submissions_dir / f"{name}.yaml" if is_name else Path(name)
    if path.exists() and not force:
        raise UsageError("exists already; --force replaces it", file=workspace.relative(path))
    write_atomically(path, text)
    say(f"wrote {workspace.relative(path)}", stderr=True)


def _benched_recipe(side: Side, workspace: Workspace) -> str:
    source = side.record.submission
    recipe = _recipe_of(workspace.root / source.path, workspace) if source.path else None
    if recipe is None:
        raise UsageError(f"no recipe is written: {side.label} is not a recipe")
    if _rendered_hash(workspace, recipe) != source.sha256:
        raise UsageError(f"no recipe is written: {side.label} has changed since it was timed")
    return recipe.stem if recipe.parent == workspace.submissions_dir else str(recipe)


def _export(
    comparison: Comparison, explanations: "list[Explanation]", form: str, path: Path
) -> None:
    if form == "html":
        from hipsmith.pages.comparison import comparison_page  # Jinja is slow to import

        data = comparison_page(comparison, explanations).encode()
    else:
        data = {"csv": export.as_csv, "markdown": export.as_markdown}[form](comparison).encode()
    # Excel takes a file without the mark for the local code page.
    write_export(path, data, mark=codecs.BOM_UTF8 if form == "csv" and not data.isascii() else b"")


def _finish(
    comparison: Comparison, fail_above: float | None, more: dict[str, Any], *, as_json: bool
) -> None:
    """`more` has further keys for the JSON."""
    failure = None
    try:
        for doubt in [] if fail_above is None else check_regression(comparison, fail_above):
            warn(doubt)
    except HipsmithError as error:
        if not as_json:
            raise
        failure = error
    verdict = {"passed": more["passed"] and not failure, "failure": failure and failure.message}
    publish(export.as_json(comparison) | more | verdict, as_json=as_json)
    if failure:
        raise SystemExit(failure.exit_code)
