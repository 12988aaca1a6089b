"""Rendered files on disk: keeping them current without losing anybody's edits."""

import os
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import read_bytes, read_text, write_atomically
from hipsmith.render.recipe import find_recipe, list_recipes, load_recipe
from hipsmith.render.seal import is_untouched
from hipsmith.render.submission import render_recipe
from hipsmith.workspace import Workspace
from hipsmith.workspace.document import suggest

MAX_BYTES = 16_000_000
_RENDER_ADVICE = (
    "give its path to use it as it is, or let `hipsmith render RECIPE --force` replace it"
)


def is_current(path: Path, text: str) -> bool:
    return path.is_file() and read_bytes(path, limit=MAX_BYTES) == text.encode()


def require_replaceable(path: Path, *, force: bool = False, advice: str = "") -> None:
    """Refuse to go on if writing `path` would lose something that hipsmith did not write."""
    if path.exists() and not path.is_file():
        raise UsageError("is not a regular file", file=str(path))
    old = read_text(path, limit=MAX_BYTES) if path.exists() and not force else ""
    if old.strip() and not is_untouched(old):
        usual = "--force replaces it" if path.suffix != ".py" else _RENDER_ADVICE
        message = f"was written or edited by hand, so it is left alone; {advice or usual}"
        raise UsageError(message, file=str(path))


def write_rendered(path: Path, text: str, *, force: bool = False) -> bool:
    """Bring a sealed file up to date, and say whether that changed it."""
    if is_current(path, text):
        return False
    require_replaceable(path, force=force)
    write_atomically(path.resolve(), text)
    return True


def resolve_submission(workspace: Workspace, name: str) -> Path:
    """The file that a SUBMISSION argument stands for. A recipe is rendered first if need be."""
    if recipe := find_recipe(workspace, name):
        path = recipe.with_suffix(".py")
        write_rendered(path, render_recipe(workspace, load_recipe(workspace, recipe)))
        return path
    folder = workspace.submissions_dir
    for path in (Path(name), folder / name, folder / f"{name}.py"):
        if os.path.isfile(path):
            return path.absolute()
    if Path(name).suffix or "/" in name:
        raise UsageError(
            "is a folder, not a file" if os.path.isdir(name) else "no such file", file=name
        )
    known = sorted({path.stem for path in (*list_recipes(workspace), *folder.glob("*.py"))})
    hint = suggest(name, known) if known else "submissions/ holds none"
    raise UsageError(f"{name!r} is neither a file nor a recipe; {hint}")
