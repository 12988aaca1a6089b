"""What the text of a task's reference and starters shows: the inputs' names, and the tolerance."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from hipsmith.errors import UsageError


@dataclass
class InputNames:
    names: list[str] = field(default_factory=list)  # in the order in which `data` is unpacked
    written: set[int] = field(default_factory=set)


def parse_module(source: bytes, name: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError) as error:
        message, line = getattr(error, "msg", str(error)), getattr(error, "lineno", None)
        raise UsageError(message, file=name, line=line) from None


def find_function(module: ast.Module, name: str) -> ast.FunctionDef | None:
    functions = (node for node in module.body if isinstance(node, ast.FunctionDef))
    return next((each for each in functions if each.name == name), None)


def read_tolerance(reference: ast.Module) -> dict[str, object] | None:
    for node in ast.walk(reference):
        match node:
            case ast.Call(ast.Name("make_match_reference"), keywords=keywords):
                given = {
                    k.arg: k.value.value for k in keywords if isinstance(k.value, ast.Constant)
                }
                if given.keys() >= {"rtol", "atol"}:
                    return {"rtol": given["rtol"], "atol": given["atol"]}
    return None


def read_inputs(functions: Iterable[ast.FunctionDef | None]) -> InputNames:
    """From functions that take the task's `data`. The first to name an input gives its name."""
    inputs = InputNames()
    for function in filter(None, functions):
        names, written = _unpacked_names(function), _written_names(function)
        inputs.names = inputs.names or names
        if len(names) == len(inputs.names):
            inputs.written |= {index for index, name in enumerate(names) if name in written}
            pairs = zip(inputs.names, names, strict=True)
            inputs.names = [old if old != "_" else new for old, new in pairs]
    inputs.names = [
        name if name != "_" and name not in inputs.names[:index] else f"input{index}"
        for index, name in enumerate(inputs.names)
    ]
    return inputs


def _unpacked_names(function: ast.FunctionDef) -> list[str]:
    data = [argument.arg for argument in function.args.args[:1]]
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Tuple(items)], ast.Name(source)) if source in data:
                if not any(isinstance(item, ast.Starred) for item in items):
                    return [item.id if isinstance(item, ast.Name) else "_" for item in items]
    return []


def _written_names(function: ast.FunctionDef) -> set[str]:
    written = set()
    for node in ast.walk(function):
        match node:
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) | ast.keyword(
                "out", ast.Name(name)
            ):
                written.add(name)
            case ast.Attribute(ast.Name(name), method) if re.fullmatch(r"[a-z]+_", method):
                written.add(name)
            case ast.Return(ast.Name(name)) if _assignments(function, name) == 1:
                written.add(name)
    return written


def _assignments(function: ast.FunctionDef, name: str) -> int:
    nodes = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return sum(node.id == name and isinstance(node.ctx, ast.Store) for node in nodes)
