"""The files of the built-in problems.

The checkout's root is the first problem, and each folder of problems/ another. They share the
root's kernels/ and stand_ins/. A wheel holds the same tree.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.render import Recipe, list_recipes, load_recipe
from hipsmith.target import AMD, TARGETS, Target, find_target
from hipsmith.workspace import CONFIG_NAME, Workspace
from hipsmith.workspace.document import suggest
from hipsmith.workspace.layout import problem_folders, source_files

Files = dict[str, bytes]  # by their paths in a workspace

_PACKAGED = Path(__file__).resolve().with_name("checkout")
_ROOT = _PACKAGED if _PACKAGED.is_dir() else _PACKAGED.parents[3]  # an editable install has none
_FOLDERS = {"amd-mxfp4-mm": _ROOT} | {folder.name: folder for folder in problem_folders(_ROOT)}
_HEADERS = (".h", ".hpp", ".cuh")
# The headers that know no problem, by the architecture that they need.
_TILES = ("common/mxfp4.h", "cdna/*.h", "tiles/**/*.h")
_LIBRARY = {
    "": ("common/basics.h", "common/scratch.h"),
    "gfx950": (*_TILES, "gfx950/intrinsics.h", "gfx950/quantize.h"),
    "gfx942": _TILES,
    "sm_90": ("sm90/bf16.h", "sm90/async.h", "sm90/mma.h"),
}
_TOO_LARGE = re.compile(rb"# Too large for the emulator:\n(?:  - .*\n)+")

STARTERS = tuple(_FOLDERS)


def starter_files(name: str = STARTERS[0], gpu: str | None = None) -> Files:
    """A whole workspace for a built-in problem, on its leaderboard's GPU or on another."""
    folder = _FOLDERS[name]
    files = _read(folder, source_files(folder))
    files = {file: data for file, data in files.items() if not _is_kernel_or_recipe(file)}
    if re.search(_stand_in_packages().encode(), files[CONFIG_NAME]):
        files = _stand_ins() | files
    if gpu is None:
        return files | kernel_files(name, _target(Workspace.find(folder).gpu))
    gpu = next((each.name for each in TARGETS if each.name.lower() == gpu.lower()), gpu)
    if not (kernels := kernel_files(name, _target(gpu))):
        cards = ", ".join(each.name for each in TARGETS if _recipes(folder, each))
        raise UsageError(f"{name} has no kernel for {gpu}; it has kernels for {cards}")
    config = _with_value(files[CONFIG_NAME], "gpu", gpu)
    if _target(gpu).platform is AMD:  # where no board ranks them, and they would deny a verdict
        config = _TOO_LARGE.sub(lambda cases: cases[0].replace(b"  - ", b"  # - "), config)
    return files | kernels | {CONFIG_NAME: config}


def kernel_files(name: str, target: Target) -> Files:
    """A problem's recipes for this GPU and what they need, if it is built in and has any.

    `name` is the leaderboard's, or its folder's in reference-kernels, which lacks the vendor.
    """
    board = next((each for each in STARTERS if name in (each, each.removeprefix("amd-"))), None)
    if board is None:
        return {}
    folder = _FOLDERS[board]
    recipes = _recipes(folder, target)
    templates = [entry.template for recipe in recipes for entry in recipe.entries]
    names = {file for template in templates for file in (*template.files, template.glue.name)}
    root = _kernels_root(folder)
    files = _read(root, (root / name for name in names)) | _headers_beside(root, names)
    if recipes and name == "minimal":  # which is there to be rewritten
        files |= library_files(target)
    for recipe in recipes:
        text = _with_value(recipe.path.read_bytes(), "target", recipe.target)
        files[f"submissions/{recipe.path.name}"] = text
    return files


def library_files(target: Target) -> Files:
    """What a first kernel for this GPU can build on."""
    patterns = (*_LIBRARY[""], *_LIBRARY.get(target.architecture, ()))
    return _read(_ROOT, (file for each in patterns for file in (_ROOT / "kernels").glob(each)))


def stand_ins_for(sources: Iterable[bytes]) -> Files:
    """The stand-ins for packages, if any of this Python imports one."""
    imports = re.compile(rf"^\s*(?:import|from)\s+{_stand_in_packages()}".encode(), re.MULTILINE)
    if not any(map(imports.search, sources)):
        return {}
    # A lone module stands in for one of the task's own, which an adopted task brings along.
    return {name: data for name, data in _stand_ins().items() if name.count("/") > 1}


def _recipes(folder: Path, target: Target) -> list[Recipe]:
    """Those that suit this GPU. One in submissions/ARCHITECTURE/ replaces its namesake."""
    own = Workspace.find(folder)
    special = sorted((own.submissions_dir / target.architecture).glob("*.yaml"))
    paths = {path.name: path for path in (*list_recipes(own), *special)}
    workspace = replace(own, root=_kernels_root(folder))
    recipes = [load_recipe(workspace, path) for path in paths.values()]
    if target.architecture == own.architecture:
        return recipes
    return [
        replace(recipe, target=target.architecture)
        for recipe in recipes
        if all(entry.template.target in (None, target.architecture) for entry in recipe.entries)
    ]


def _kernels_root(folder: Path) -> Path:
    """A checkout links a problem to the shared kernels/, and a wheel cannot."""
    return folder if (folder / "kernels").exists() else _ROOT


def _headers_beside(root: Path, names: Iterable[str]) -> Files:
    """A part of the library comes whole, so that the next kernel finds the rest of it."""
    folders = {root.joinpath(*Path(name).parts[:2]) for name in names}
    files = (file for folder in folders for file in folder.rglob("*"))
    return _read(root, (file for file in files if file.suffix in _HEADERS))


def _is_kernel_or_recipe(name: str) -> bool:
    return name.startswith(("kernels/", "submissions/"))


def _stand_ins() -> Files:
    return _read(_ROOT, _ROOT.glob("stand_ins/**/*.py"))


def _stand_in_packages() -> str:
    """A pattern for their names."""
    names = (path.parent.name for path in _ROOT.glob("stand_ins/*/__init__.py"))
    return rf"\b(?:{'|'.join(names)})\b"


def _target(gpu: str) -> Target:
    target = find_target(gpu) if re.fullmatch(r"\w[\w.+-]*", gpu) else None
    if target is None:
        hint = suggest(gpu, [each.name for each in TARGETS])
        raise UsageError(f"{gpu!r} is no GPU that hipsmith knows; {hint}")
    return target


def _with_value(document: bytes, key: str, value: str) -> bytes:
    """Change one line of YAML, and keep the comments."""
    return re.sub(rf"(?m)^{key}: *\S+".encode(), f"{key}: {value}".encode(), document)


def _read(root: Path, files: Iterable[Path]) -> Files:
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in sorted(files)}
