"""A recipe: which template, with which parameters, serves each shape."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from hipsmith.errors import UsageError
from hipsmith.render.glue import Glue
from hipsmith.render.template import Template, load_template, read_value
from hipsmith.target import ARCHITECTURES, DEFAULT
from hipsmith.workspace import CaseArgs, Workspace, format_case
from hipsmith.workspace.document import Node, load_document, suggest

VERSION = 1
SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Entry:
    """One instantiation of a template. The fallback is the entry whose `when` is empty."""

    when: dict[str, int]  # the dimensions that it fixes
    template: Template
    parameters: dict[str, int]  # all of the template's
    line: int = field(default=1, compare=False)

    def serves(self, case: Mapping[str, object]) -> bool:
        return all(case.get(name) == size for name, size in self.when.items())


@dataclass(frozen=True)
class Recipe:
    path: Path
    target: str
    description: str
    flags: tuple[str, ...]
    entries: tuple[Entry, ...]  # the first that serves a shape wins

    @property
    def glue(self) -> Glue:
        """All of its templates have the same."""
        return self.entries[-1].template.glue

    @property
    def settings(self) -> dict[str, str]:
        """What entries fix besides dimensions. The file has a whole-number global for each.

        No recipe on disk has any: they let `tune` put many candidates for a shape in one file.
        """
        names = (name for entry in self.entries for name in entry.when)
        return {name: "int" for name in names if name not in self.glue.arguments}

    @property
    def name(self) -> str:
        return self.path.stem

    def entry_for(self, case: CaseArgs) -> Entry:
        """The entry that runs this case, with every dimension of the case fixed."""
        entry = next(entry for entry in self.entries if entry.serves(case))
        return replace(entry, when=self.shape_of(case))

    def shape_of(self, case: CaseArgs) -> dict[str, int]:
        shape = {name: int(size) for name, size in case.items() if isinstance(size, int)}
        for name in self.glue.dimensions:
            if name not in shape:
                message = (
                    f"launch() takes {name}, but the case {format_case(case)} has no such number"
                )
                raise UsageError(message, file=self.glue.name)
        return {name: shape[name] for name in self.glue.dimensions}

    def with_entries(self, entries: Sequence[Entry]) -> "Recipe":
        """A copy in which these entries take over their shapes."""
        new = {format_case(dict(entry.when)): entry for entry in entries}
        kept = [entry for entry in self.entries if format_case(dict(entry.when)) not in new]
        # Those that fix every dimension exclude each other, so they can go first in any order.
        exact = [entry for entry in kept if len(entry.when) == len(self.glue.dimensions)]
        merged = sorted([*exact, *new.values()], key=lambda entry: list(entry.when.values()))
        return replace(self, entries=(*merged, *(entry for entry in kept if entry not in exact)))


def find_recipe(workspace: Workspace, name: str) -> Path | None:
    """The recipe that a name or a path stands for, if it stands for one."""
    if name.lower().endswith(SUFFIXES):
        candidates = [Path(name), workspace.submissions_dir / name]
    else:
        stems = (workspace.submissions_dir / name, Path(name))[: 1 + ("/" in name)]
        candidates = [Path(f"{stem}{suffix}") for stem in stems for suffix in SUFFIXES]
    return next((path.absolute() for path in candidates if os.path.isfile(path)), None)


def list_recipes(workspace: Workspace) -> list[Path]:
    paths = workspace.submissions_dir.glob("[!.]*")
    return sorted(path for path in paths if path.suffix.lower() in SUFFIXES)


def require_recipe(workspace: Workspace, name: str) -> Path:
    if (path := find_recipe(workspace, name)) is None:
        known = [path.stem for path in list_recipes(workspace)]
        hint = suggest(name, known) if known else "submissions/ holds none"
        raise UsageError(f"no recipe is called {name!r}; {hint}")
    return path


def load_recipe(workspace: Workspace, path: Path) -> Recipe:
    """Read a recipe, refusing whatever its templates declare impossible."""
    document = load_document(path, name=workspace.relative(path))
    document.require_version(VERSION)
    nodes = document.fields(("fallback",), ("version", "target", "description", "flags", "shapes"))
    nodes = {key: node for key, node in nodes.items() if node.value or key == "fallback"}
    target = nodes["target"].choice(ARCHITECTURES) if "target" in nodes else DEFAULT.architecture
    reader = _EntryReader(workspace, path, target)
    entries: list[Entry] = []
    for node in nodes["shapes"].items() if "shapes" in nodes else []:
        entry = reader.read(node, ("when", "template"))
        if earlier := next((other for other in entries if other.serves(entry.when)), None):
            node.refuse(f"this entry is never reached: the one on line {earlier.line} comes first")
        entries.append(entry)
    return Recipe(
        path=path,
        target=target,
        description=" ".join(nodes["description"].text().split()) if "description" in nodes else "",
        flags=tuple(map(_flag, nodes["flags"].items())) if "flags" in nodes else (),
        entries=(*entries, reader.read(nodes["fallback"], ("template",))),
    )


def template_for(workspace: Workspace, recipe: Recipe, name: str) -> Template:
    """A template that the recipe could name, although it need not."""
    place = Node(name, "--template", 0, "a template")
    try:
        return _EntryReader(workspace, recipe.path, recipe.target, recipe.glue).template(place)
    except UsageError as error:
        raise (UsageError(error.message) if error.file == place.file else error) from None


def dump_recipe(recipe: Recipe) -> str:
    """The recipe as YAML. Every parameter is spelled out, so a changed default cannot move it."""

    def describe(entry: Entry) -> dict[str, object]:
        when = {"when": dict(entry.when)} if entry.when else {}
        return when | {"template": entry.template.name, "parameters": dict(entry.parameters)}

    *shapes, fallback = map(describe, recipe.entries)
    document = {
        "version": VERSION,
        "target": recipe.target,
        "description": recipe.description,
        "flags": list(recipe.flags),
        "shapes": shapes,
        "fallback": fallback,
    }
    given = {key: value for key, value in document.items() if value}
    return yaml.safe_dump(given, sort_keys=False, default_flow_style=None, allow_unicode=True)


def combine_recipes(
    workspace: Workspace, choices: Sequence[tuple[CaseArgs, str]], fallback: str
) -> str:
    """YAML for the recipe `fallback`, with each chosen case served as its named recipe does."""
    names = dict.fromkeys([fallback, *(name for _, name in choices)])
    recipes = {name: load_recipe(workspace, require_recipe(workspace, name)) for name in names}
    base = recipes[fallback]
    for name, recipe in recipes.items():
        if (recipe.target, recipe.flags, recipe.glue) != (base.target, base.flags, base.glue):
            raise UsageError(
                f"{name} and {fallback} differ in target, flags or glue, "
                "so one file cannot hold both"
            )
    combined = base.with_entries([recipes[name].entry_for(case) for case, name in choices])
    return dump_recipe(
        replace(combined, description=f"The best of {', '.join(names)} for each shape.")
    )


def _flag(node: Node) -> str:
    # torch pastes flags into a ninja file, from where they reach a shell.
    if not re.fullmatch(r"[\w=,.:+/@-]+", node.text()):
        node.refuse(f"{node.text()!r} is not one compiler flag; list each word by itself")
    return node.text()


class _EntryReader:
    def __init__(
        self, workspace: Workspace, recipe: Path, target: str, glue: Glue | None = None
    ) -> None:
        self.workspace = workspace
        self.folders = (workspace.root, recipe.absolute().parent, workspace.root / "kernels")
        self.target = target
        self.glue = glue  # or else the first template's
        self.templates: dict[Path, Template] = {}

    def read(self, node: Node, required: tuple[str, ...]) -> Entry:
        fields = node.fields(required, ("parameters",))
        template = self.template(fields["template"])
        when = self.when(fields["when"], template.dimensions) if "when" in fields else {}
        given: dict[str, Node] = {}
        if "parameters" in fields:
            given = fields["parameters"].fields((), template.parameters, noun="parameter")
        parameters = template.defaults
        for name, item in given.items():
            allowed = template.parameters[name].values
            parameters[name] = read_value(item, like=allowed[0])
            if parameters[name] not in allowed:
                choices = ", ".join(map(str, allowed))
                item.refuse(f"{name} cannot be {item.value}; {template.name} allows {choices}")
        if violation := template.violation(parameters, when):
            place = next((given[name] for name in violation.names if name in given), node)
            place.refuse(violation.message)
        return Entry(when, template, parameters, node.line)

    def when(self, node: Node, dimensions: tuple[str, ...]) -> dict[str, int]:
        fields = node.fields((), dimensions, noun="dimension")
        if not fields:
            node.refuse("when must fix a dimension; the entry for any shape is the fallback")
        return {name: fields[name].integer(1) for name in dimensions if name in fields}

    def template(self, node: Node) -> Template:
        written = node.text().replace("\\", "/")
        candidates = (Path(os.path.normpath(folder / written)) for folder in self.folders)
        path = next(filter(os.path.isfile, candidates), None)
        if path is None:
            files = (self.workspace.root / "kernels").rglob("*")
            known = sorted(self.workspace.relative(f) for f in files if f.suffix in (".hip", ".cu"))
            node.refuse(f"there is no template {written!r}; {suggest(written, known)}")
        if path not in self.templates:
            self.templates[path] = load_template(self.workspace, path, ARCHITECTURES[self.target])
        template = self.templates[path]
        if template.target not in (None, self.target):
            node.refuse(
                f"{written} is for {template.target}, but the recipe's target is {self.target}"
            )
        self.glue = self.glue or template.glue
        if template.glue != self.glue:
            node.refuse(
                f"the glue of {written} is {template.glue.name}, but the recipe's is "
                f"{self.glue.name}; one file has one glue"
            )
        return template
