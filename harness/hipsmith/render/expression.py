"""The integer expressions in which a template states its limits. They never run code."""

import ast
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from hipsmith.workspace.document import Node, suggest

MAX_LENGTH = 400

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "ceil_div": lambda x, y: -(-x // y),
}


class NotFixedError(Exception):
    """An expression needs a dimension that is known only at launch."""


# A dimension that the recipe leaves open, and whatever is derived from it, holds its name.
Values = Mapping[str, int | str]


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr = field(compare=False)
    place: Node
    names: tuple[str, ...]  # the variables that it uses

    def evaluate(self, values: Values) -> int:
        try:
            result = _evaluate(self.tree, values)
        except (ZeroDivisionError, TypeError) as error:
            self.place.refuse(f"`{self.text}` cannot be evaluated: {error}")
        if abs(result) >= 2**63:
            self.place.refuse(f"`{self.text}` does not fit 64 bits")
        return result


def parse_expression(text: str, place: Node, known: Collection[str]) -> Expression:
    if len(text) > MAX_LENGTH:
        place.refuse(f"an expression may have at most {MAX_LENGTH} characters")
    try:
        tree = ast.parse(text, mode="eval").body
    except SyntaxError:
        place.refuse(f"`{text}` is not an expression in Python's syntax")
    callees = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    names = [n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in callees]
    if not all(map(_is_allowed, ast.walk(tree))):
        place.refuse(
            f"`{text}` may use only whole numbers, + - * // %, comparisons, and, or, not, "
            "if-else, min, max, ceil_div and fixed"
        )
    for name in names:
        if name not in known:
            place.refuse(f"unknown name {name!r} in `{text}`; {suggest(name, known)}")
    return Expression(text, tree, place, tuple(dict.fromkeys(names)))


def _is_allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value):
            return isinstance(value, int)
        case ast.Call(ast.Name("fixed"), [ast.Name()]):
            return True
        case ast.Call(ast.Name(function)):
            return function in _FUNCTIONS
    structure = (ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp)
    return isinstance(node, (*structure, ast.boolop, *_OPERATORS))


def _evaluate(node: ast.expr, values: Values) -> int:
    def value(child: ast.expr) -> int:
        return _evaluate(child, values)

    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            if isinstance(found := values[name], str):
                raise NotFixedError(found)
            return found
        case ast.Call(ast.Name("fixed"), [ast.Name(name)]):
            return not isinstance(values[name], str)
        case ast.Call(ast.Name(function), arguments):
            return _FUNCTIONS[function](*map(value, arguments))
        case ast.UnaryOp(sign, operand):
            return int(_OPERATORS[type(sign)](value(operand)))
        case ast.BinOp(left, sign, right):
            return int(_OPERATORS[type(sign)](value(left), value(right)))
        case ast.BoolOp(sign, operands):
            return (all if isinstance(sign, ast.And) else any)(map(value, operands))
        case ast.Compare(left, signs, rights):
            links = zip([left, *rights], signs, rights, strict=False)
            return all(_OPERATORS[type(sign)](value(a), value(b)) for a, sign, b in links)
        case ast.IfExp(condition, then, otherwise):
            return value(then if value(condition) else otherwise)
    raise AssertionError(node)
