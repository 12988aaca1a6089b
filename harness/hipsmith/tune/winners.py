"""The recipes that a search leaves behind, and their rendered files."""

from dataclasses import replace
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.render import Recipe, dump_recipe, load_recipe, render_recipe, write_rendered
from hipsmith.render.output import require_replaceable
from hipsmith.render.recipe import SUFFIXES
from hipsmith.render.seal import UNSEALED, seal
from hipsmith.tune.tuner import Tuner
from hipsmith.workspace import Workspace


def plan_outputs(recipe: Recipe, output: Path | None, count: int, *, force: bool) -> list[Path]:
    """Where the recipes will go. Asked before the search, so that none ends in a refusal."""
    best = output or recipe.path.with_stem(f"{recipe.name.removesuffix('_best')}_best")
    if best.suffix.lower() not in SUFFIXES:
        raise UsageError("the output is a recipe, so its name must end in .yaml", file=str(best))
    paths = [best, *(best.with_stem(f"{best.stem}_{rank}") for rank in range(2, count + 1))]
    for path in paths:
        require_replaceable(path, force=force)
        require_replaceable(path.with_suffix(".py"), force=force)
    return [path.absolute() for path in paths]


def write_winners(
    workspace: Workspace, tuner: Tuner, paths: list[Path], *, force: bool
) -> list[Path]:
    recipes = tuner.winners(len(paths))
    for rank, (recipe, path) in enumerate(zip(recipes, paths, strict=False), start=1):
        what = "The fastest" if rank == 1 else f"Choice {rank} among the"
        description = f"{what} kernels found for each shape, by {tuner.timing} times."
        text = dump_recipe(replace(recipe, description=description))
        write_rendered(path, seal(f"{UNSEALED}\n{text}"), force=force)
        rendered = render_recipe(workspace, load_recipe(workspace, path))
        write_rendered(path.with_suffix(".py"), rendered, force=force)
    return paths[: len(recipes)]
