"""A template: a C++ file, and what its `/* hipsmith ... */` comment declares about it."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hipsmith.render.expression import Expression, NotFixedError, Values, parse_expression
from hipsmith.render.glue import DEFAULT_GLUE, Glue, load_glue
from hipsmith.render.sources import DECLARATION, Amalgam, find_source, name_source
from hipsmith.target import ARCHITECTURES, Target
from hipsmith.workspace import Workspace
from hipsmith.workspace.document import Node, parse_document

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_KEYS = ("version", "target", "glue", "namespace", "parameters", "derived", "require", "search")
_GPU_FIGURES = ("lds_bytes", "wave_size", "compute_units")  # which expressions may name
VERSION = 1


@dataclass(frozen=True)
class Parameter:
    default: int  # a bool for a switch
    values: tuple[int, ...]
    modelled: bool = True  # False: the timing model cannot see what it does
    searched: bool = True  # False: a choice for the recipe's author, which `tune` leaves alone


@dataclass(frozen=True)
class Violation:
    message: str
    names: tuple[str, ...]  # what the broken requirement is written in


@dataclass(frozen=True)
class Template:
    path: Path
    name: str  # the path as messages and recipes give it
    files: tuple[str, ...]  # the names of itself and all that it includes
    digest: str  # of its text and all that it includes
    namespace: str  # where its launch function lives
    target: str | None
    glue: Glue
    parameters: dict[str, Parameter]
    derived: dict[str, Expression]
    requirements: list[tuple[Expression, str]]  # each with its reason
    search: list[Expression]
    gpu: dict[str, int] = field(default_factory=dict)  # the figures of the recipe's target

    @property
    def dimensions(self) -> tuple[str, ...]:
        return self.glue.dimensions

    @property
    def defaults(self) -> dict[str, int]:
        return {name: parameter.default for name, parameter in self.parameters.items()}

    def violation(
        self, parameters: Mapping[str, int], fixed: Mapping[str, int]
    ) -> Violation | None:
        """The first requirement that these parameters break, where a recipe fixes `fixed`."""
        values = self._values(parameters, fixed)
        for condition, reason in self.requirements:
            try:
                if condition.evaluate(values):
                    continue
                cause = "with " + ", ".join(f"{name}={values[name]}" for name in condition.names)
            except NotFixedError as error:
                cause = f"where `when` does not fix {error}"
            message = f"{reason}: {self.name} requires `{condition.text}`, which fails {cause}"
            return Violation(message, self._inputs(condition))
        return None

    def obstacles(self, parameters: Mapping[str, int], shape: Mapping[str, int]) -> list[str]:
        """The names behind each requirement or `search` condition that these values break."""
        values = self._values(parameters, shape)
        conditions = [*(condition for condition, _ in self.requirements), *self.search]
        broken = [condition for condition in conditions if not condition.evaluate(values)]
        return [name for condition in broken for name in self._inputs(condition)]

    def without_shape_hints(self) -> "Template":
        """The same, less the `search` conditions that depend on a dimension."""
        return replace(self, search=[each for each in self.search if not self._uses_shape(each)])

    def tiling_parameters(self) -> set[str]:
        """Those that a `search` condition ties to the shape."""
        names = {
            name for each in self.search if self._uses_shape(each) for name in self._inputs(each)
        }
        return names & self.parameters.keys()

    def _uses_shape(self, expression: Expression) -> bool:
        return any(name in self.dimensions for name in self._inputs(expression))

    def _values(self, parameters: Mapping[str, int], fixed: Mapping[str, int]) -> Values:
        values: dict[str, int | str] = dict(self.gpu)
        values |= {name: fixed.get(name, name) for name in self.dimensions}
        values |= parameters
        for name, expression in self.derived.items():
            try:
                values[name] = expression.evaluate(values)
            except NotFixedError as error:
                values[name] = str(error)
        return values

    def _inputs(self, expression: Expression) -> tuple[str, ...]:
        names = list(expression.names)
        for name in names:  # grows as derived names are opened up
            if name in self.derived:
                names += [used for used in self.derived[name].names if used not in names]
        return tuple(names)


def load_template(workspace: Workspace, path: Path, gpu: Target) -> Template:
    """Read a template. The files that it includes may declare parameters and limits too."""
    amalgam = Amalgam(workspace)
    amalgam.add(path)
    declarations = [_declaration(text, name) for name, text in amalgam.files.items()]
    own = declarations[-1]

    def section(key: str, order: int = 1) -> list[tuple[str, Node]]:
        return [pair for nodes in declarations[::order] for pair in nodes[key].mapping().items()]

    glue = load_glue(workspace, _glue_path(workspace, own["glue"], path))
    known = list(glue.dimensions)

    def expression(text: str, node: Node) -> Expression:
        return parse_expression(text, node, [*known, *_GPU_FIGURES])

    parameters, derived = {}, {}
    for key, node in section("parameters", order=-1):
        parameters[key] = _parameter(node)
        known.append(_new_name(key, node, known))
    for key, node in section("derived"):
        derived[key] = expression(node.text(), node)
        known.append(_new_name(key, node, known))
    searches = [node for nodes in declarations for node in nodes["search"].items()]
    return Template(
        path=path,
        name=name_source(workspace, path),
        files=tuple(amalgam.files),
        digest=hashlib.sha256("\n".join(amalgam.lines).encode(errors="replace")).hexdigest(),
        namespace=_namespace(own["namespace"], path),
        target=own["target"].choice(ARCHITECTURES) if own["target"].value else None,
        glue=glue,
        parameters=parameters,
        derived=derived,
        requirements=[
            (expression(condition, node), node.text()) for condition, node in section("require")
        ],
        search=[expression(node.text(), node) for node in searches],
        gpu={name: getattr(gpu, name) for name in _GPU_FIGURES},
    )


def _declaration(text: str, name: str) -> dict[str, Node]:
    declaration = absent = Node(None, name, 1, "the declaration")
    if (match := DECLARATION.search(text)) and match[1].strip():
        declaration = parse_document(match[1], name, text.count("\n", 0, match.start(1)) + 1)
    declaration.require_version(VERSION)
    return dict.fromkeys(_KEYS, absent) | declaration.fields((), _KEYS)


def read_value(node: Node, like: object) -> int:
    """Read a parameter's value: a switch if `like` is one, and else a whole number."""
    return node.boolean() if isinstance(like, bool) else node.integer(-(2**31))


def _parameter(node: Node) -> Parameter:
    fields = node.fields(("default",), ("values", "modelled", "searched"))
    default = read_value(fields["default"], like=fields["default"].scalar())
    marks = {key: fields[key].boolean() for key in ("modelled", "searched") if key in fields}
    if "values" not in fields:
        values: tuple[int, ...] = (False, True) if isinstance(default, bool) else (default,)
        return Parameter(default, values, **marks)
    values = tuple(dict.fromkeys(read_value(item, default) for item in fields["values"].items()))
    if default not in values:
        node.refuse(f"the default of {node.label} is not among its values")
    return Parameter(default, values, **marks)


def _new_name(name: str, node: Node, taken: Collection[str]) -> str:
    if not _IDENTIFIER.fullmatch(name):
        node.refuse(f"{name!r} is not a C++ identifier")
    if name in taken:
        node.refuse(f"{name} already names a dimension or a parameter")
    return name


def _glue_path(workspace: Workspace, node: Node, template: Path) -> Path:
    if node.value is None:
        return workspace.root / DEFAULT_GLUE
    if (path := find_source(workspace, node.text(), template)) is None:
        node.refuse(f"cannot find the glue {node.text()!r} beside this file or in kernels/")
    return path


def _namespace(node: Node, path: Path) -> str:
    if node.value is None:
        return re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    if not all(map(_IDENTIFIER.fullmatch, node.text().split("::"))):
        node.refuse(f"{node.text()!r} is not a C++ namespace")
    return node.text()
