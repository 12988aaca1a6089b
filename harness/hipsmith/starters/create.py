"""Writing a new workspace, without replacing anything."""

import os
import string
from collections.abc import Container
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import write_atomically
from hipsmith.render import list_recipes, load_recipe, render_recipe
from hipsmith.workspace import CONFIG_NAME, Workspace

AGENT_NOTES = "AGENTS.md"


def create_workspace(root: Path, files: dict[str, bytes]) -> None:
    """Write these files, or none of them if that would replace anything."""
    for name, data in files.items():
        path = root / name
        if path.is_symlink() or (
            path.exists() and not (path.is_file() and path.read_bytes() == data)
        ):
            raise UsageError("already exists, and init replaces nothing", file=str(path))
    if not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", ".hipsmith/\n__pycache__/\n")
    # The configuration comes last, so that an interrupted init is not taken for a workspace.
    for name in sorted(files, key=lambda name: name == CONFIG_NAME):
        write_atomically(root / name, files[name])


def render_missing(workspace: Workspace, names: Container[str]) -> list[str]:
    """Render the recipes among these files, except over a file that is there. Name the results."""
    written = []
    for recipe in list_recipes(workspace):
        path = recipe.with_suffix(".py")
        if workspace.relative(recipe) in names and not os.path.lexists(path):
            write_atomically(path, render_recipe(workspace, load_recipe(workspace, recipe)))
            written.append(workspace.relative(path))
    return written


def write_agent_notes(workspace: Workspace) -> bool:
    """Tell a coding agent how to work here, unless the folder has such notes already."""
    path = workspace.root / AGENT_NOTES
    if os.path.lexists(path):
        return False
    template = string.Template(Path(__file__).with_name(AGENT_NOTES).read_text("utf-8"))
    write_atomically(path, template.substitute(name=workspace.name, gpu=workspace.gpu))
    return True
