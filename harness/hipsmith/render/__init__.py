"""A recipe and its templates, made into one self-contained submission file."""

from hipsmith.render.output import is_current, resolve_submission, write_rendered
from hipsmith.render.recipe import (
    Entry,
    Recipe,
    combine_recipes,
    dump_recipe,
    find_recipe,
    list_recipes,
    load_recipe,
    require_recipe,
)
from hipsmith.render.submission import BannedWordError, render_recipe
from hipsmith.render.template import Template

__all__ = [
    "BannedWordError",
    "Entry",
    "Recipe",
    "Template",
    "combine_recipes",
    "dump_recipe",
    "find_recipe",
    "is_current",
    "list_recipes",
    "load_recipe",
    "render_recipe",
    "require_recipe",
    "resolve_submission",
    "write_rendered",
]
