"""Compiling a submission's source into the cache while torch is still being imported.

The file is only read, never run: a `load_inline` whose arguments are plain constants is built as
the worker will build it. A wrong guess costs time and changes no verdict, as the cache goes by
content.
"""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hipsmith.host.build.literals import Literals
from hipsmith.host.build.places import Origin
from hipsmith.host.build.sources import build
from hipsmith.host.torch.extension import Extension, units_of
from hipsmith.run.messages import Prebuild
from hipsmith.toolchain import Clang

MOST_BUILDS = 2  # a file with more probably chooses among them


def prebuild(request: Prebuild) -> None:
    with contextlib.suppress(Exception):  # the worker meets it again, and reports it
        source = request.path.read_bytes()
        calls = list(_constant_calls(ast.parse(source)))
        origin = Origin(request.path, Literals(source), Path(), None)
        for arguments, named in calls if len(calls) <= MOST_BUILDS else ():
            units = units_of(Extension.load_inline(*arguments, **named), request.target)
            built = build(units, origin, Clang.find(request.clang), request.target)
            for code, _ in built.device_code():
                _ = code.statements


def _constant_calls(module: ast.Module) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    values = {
        target.id: statement.value
        for statement in module.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return value(values[name])
            case ast.List(items) | ast.Tuple(items):
                return [value(item) for item in items]
            case ast.BinOp(left, ast.Add(), right):
                return value(left) + value(right)
        return ast.literal_eval(node)

    for node in ast.walk(module):
        match node:
            case ast.Call(ast.Name("load_inline") | ast.Attribute(attr="load_inline")):
                with contextlib.suppress(KeyError, ValueError, RecursionError):
                    named = {str(each.arg): value(each.value) for each in node.keywords}
                    if not named.get("extra_include_paths"):  # they may lead elsewhere from here
                        yield [value(each) for each in node.args], named
