"""What a search leaves behind: recipes with their rendered files, or plain files."""

from dataclasses import replace
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.merge import require_output, write_merged
from hipsmith.render import Recipe, dump_recipe, load_recipe, render_recipe, write_rendered
from hipsmith.render.output import require_replaceable
from hipsmith.render.recipe import SUFFIXES
from hipsmith.render.seal import UNSEALED, seal
from hipsmith.results import Record
from hipsmith.run.options import Options
from hipsmith.tune.file_winners import choose_variants
from hipsmith.tune.marks import MarkedFile
from hipsmith.tune.tuner import Tuner
from hipsmith.workspace import Workspace


def plan_outputs(
    recipe: Recipe | MarkedFile, output: Path | None, count: int, *, force: bool
) -> list[Path]:
    """Where the winners will go. Asked before the search, so that none ends in a refusal."""
    best = output or recipe.path.with_stem(f"{recipe.name.removesuffix('_best')}_best")
    paths = [best, *(best.with_stem(f"{best.stem}_{rank}") for rank in range(2, count + 1))]
    for path in paths:
        if isinstance(recipe, MarkedFile):
            require_output(path, force=force)
        elif path.suffix.lower() in SUFFIXES:
            require_replaceable(path, force=force)
            require_replaceable(path.with_suffix(".py"), force=force)
        else:
            message = "the output is a recipe, so its name must end in .yaml"
            raise UsageError(message, file=str(path))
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


def write_files(
    tuner: Tuner, file: MarkedFile, paths: list[Path], options: Options
) -> list[Record]:
    """Write as many of `paths` as there are winners for, and return the check of each."""
    count = max(len(search.distinct(len(paths))) for search in tuner.searches)
    return [
        write_merged(tuner.workspace, choose_variants(tuner, file, rank), path, options)
        for rank, path in enumerate(paths[:count])
    ]
