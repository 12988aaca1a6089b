"""Giving several Python files names of their own, so that one module can hold them all.

The code stays plain text at the top level: Triton reads it back, and KernelGuard refuses `exec`.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

import libcst as cst
from libcst import matchers
from libcst.metadata import (
    Assignment,
    ImportAssignment,
    MetadataWrapper,
    Scope,
    ScopeProvider,
)

from hipsmith.errors import UsageError

# Calls whose first argument names something for the whole process.
_BUILDERS = ("load_inline", "load")
# Python finds an extension's entry point by that name, so where C++ spells it out, it follows.
_MODULE_NAME = re.compile(r"(?<=PYBIND11_MODULE\()\s*(?!TORCH_EXTENSION_NAME)\w+")


# libcst recurses through a few frames for each term of a sum, where Python itself takes 3,000.
_FRAMES = 40_000


def keep_apart(files: Sequence[tuple[str, str]]) -> list[str]:
    """The text of each (name, text), with `_v1`, `_v2`, ... after its global names."""
    usual = sys.getrecursionlimit()
    modules = [_parse(name, text) for name, text in files]
    sys.setrecursionlimit(_FRAMES)
    try:
        return _with_suffixes([MetadataWrapper(each) for each in modules])
    finally:
        sys.setrecursionlimit(usual)


def _with_suffixes(wrappers: Sequence[MetadataWrapper]) -> list[str]:
    origins: defaultdict[str, set[str | None]] = defaultdict(set)
    for wrapper in wrappers:
        for assignment in _assignments(wrapper):
            origins[assignment.name].add(_origin(assignment))
    # What every file imports from one place is the same thing, and keeps its name.
    shared = {name for name, each in origins.items() if len(each) == 1 and None not in each}
    return [
        _MODULE_NAME.sub(rf"\g<0>_v{n}", wrapper.visit(_Renamer(wrapper, shared, f"_v{n}")).code)
        for n, wrapper in enumerate(wrappers, start=1)
    ]


def _parse(name: str, text: str) -> cst.Module:
    try:
        return cst.parse_module(text)
    except (cst.ParserSyntaxError, RecursionError) as error:
        raise UsageError(f"{name} cannot be merged: {error}") from error


def _globals(wrapper: MetadataWrapper) -> Scope:
    scope = wrapper.resolve(ScopeProvider)[wrapper.module]
    assert scope is not None
    return scope


def _assignments(wrapper: MetadataWrapper) -> Iterator[Assignment]:
    return (each for each in _globals(wrapper).assignments if isinstance(each, Assignment))


def _origin(assignment: Assignment) -> str | None:
    """What an import binds. None for any other assignment."""
    if not isinstance(assignment, ImportAssignment):
        return None
    return min(each.name for each in assignment.get_qualified_names_for(assignment.name))


def _captures(wrapper: MetadataWrapper) -> list[cst.Name]:
    """The global names that `case` patterns bind, which libcst does not count as assignments."""
    patterns = matchers.MatchAs() | matchers.MatchStar() | matchers.MatchMapping()
    scopes = wrapper.resolve(ScopeProvider)
    return [
        name
        for pattern in matchers.findall(wrapper.module, patterns)
        for name in pattern.children
        if isinstance(name, cst.Name) and scopes.get(name) is _globals(wrapper)
    ]


class _Renamer(cst.CSTTransformer):
    def __init__(self, wrapper: MetadataWrapper, shared: set[str], suffix: str) -> None:
        self._suffix = suffix
        self._names: set[str] = set()
        self._nodes: set[cst.CSTNode] = set()
        self._imports: set[cst.CSTNode] = set()
        self._uses_builder = "cpp_extension" in wrapper.module.code
        assignments = list(_assignments(wrapper))
        # `import a.b` cannot bind `a` under another name.
        packages = {each.name.partition(".")[0] for each in assignments if "." in each.name}
        for each in assignments:
            if each.name not in shared and each.name.partition(".")[0] not in packages:
                self._add(each)
        self._names.update(name.value for name in _captures(wrapper))
        # libcst finds no meaning for a capture, or for a use above a loop's first assignment.
        scopes = {scope for scope in wrapper.resolve(ScopeProvider).values() if scope}
        unresolved = (
            each.node for scope in scopes for each in scope.accesses if not each.referents
        )
        self._nodes.update(n for n in unresolved if getattr(n, "value", None) in self._names)

    def _add(self, assignment: Assignment) -> None:
        self._names.add(assignment.name)
        self._nodes.update(access.node for access in assignment.references)
        node = assignment.node
        if isinstance(assignment, ImportAssignment):
            self._imports.add(assignment.as_name)
        else:
            self._nodes.add(node.name if isinstance(node, cst.FunctionDef | cst.ClassDef) else node)

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        return self._renamed(updated_node) if original_node in self._nodes else updated_node

    def leave_Global(self, original_node: cst.Global, updated_node: cst.Global) -> cst.Global:
        items = [
            item.with_changes(name=self._renamed(item.name))
            if item.name.value in self._names
            else item
            for item in original_node.names
        ]
        return updated_node.with_changes(names=items)

    def leave_MatchKeywordElement(
        self, original_node: cst.MatchKeywordElement, updated_node: cst.MatchKeywordElement
    ) -> cst.MatchKeywordElement:
        """In `case Tile(size=64)`, `size` is an attribute."""
        return updated_node.with_changes(key=original_node.key)

    def leave_ImportAlias(
        self, original_node: cst.ImportAlias, updated_node: cst.ImportAlias
    ) -> cst.ImportAlias:
        bound = original_node.asname.name if original_node.asname else original_node.name
        if bound not in self._imports or not isinstance(bound, cst.Name):
            return original_node
        return original_node.with_changes(asname=cst.AsName(self._renamed(bound)))

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        """Torch builds an extension in a folder of its name, which two must not share."""
        function = original_node.func
        name = function.attr if isinstance(function, cst.Attribute) else function
        is_bare_or_inline = isinstance(name, cst.Name) and (
            name.value == "load_inline" or (name.value in _BUILDERS and name is function)
        )
        if not (self._uses_builder and is_bare_or_inline):
            return updated_node
        arguments = list(updated_node.args)
        for index, argument in enumerate(arguments):
            is_first = index == 0 and not argument.keyword and not argument.star
            if is_first or (argument.keyword and argument.keyword.value == "name"):
                value = cst.BinaryOperation(
                    argument.value, cst.Add(), cst.SimpleString(f'"{self._suffix}"')
                )
                arguments[index] = argument.with_changes(value=value)
        return updated_node.with_changes(args=arguments)

    def _renamed(self, name: cst.Name) -> cst.Name:
        return name.with_changes(value=name.value + self._suffix)
