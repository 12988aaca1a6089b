"""Scratch workspaces, for tests that edit recipes, templates or the configuration."""

import ast

from click.testing import CliRunner
from hipsmith.cli import main
from hipsmith.render import load_recipe, render_recipe
from hipsmith.starters import create_workspace, starter_files
from hipsmith.workspace import Workspace

# Text to the bytes that Windows and editors make of it.
SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "blank-tail": lambda text: (text + "\n\n").encode(),
}


def new_workspace(root, starter="amd-mxfp4-mm"):
    create_workspace(root, starter_files(starter))
    return Workspace.find(root)


def invoke(workspace, *args):
    """Run a command in this process, which spares light commands a Python's start."""
    arguments = [*map(str, args), *(["--workspace", str(workspace.root)] if workspace else [])]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def edit(path, old, new):
    text = path.read_text()
    assert text.count(old) == 1, f"{path} holds {old!r} {text.count(old)} times"
    path.write_text(text.replace(old, new))


def line_of(path, words):
    return path.read_text().partition(words)[0].count("\n") + 1


def rendered(workspace, recipe_text):
    path = workspace.submissions_dir / "trial.yaml"
    path.write_text(recipe_text)
    return render_recipe(workspace, load_recipe(workspace, path))


def source_of(submission):
    """The C++ that a rendered file hands to load_inline."""
    statements = (node for node in ast.parse(submission).body if isinstance(node, ast.Assign))
    return next(node.value.value for node in statements if ast.unparse(node.targets[0]) == "SOURCE")
