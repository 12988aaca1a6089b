"""The integer expressions in which a template states its limits. They never run code."""

import ast
import functools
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
Function = Callable[[Values], int]


@dataclass(frozen=True)
class Expression:
    text: str
    function: Function = field(compare=False)
    place: Node
    names: tuple[str, ...]  # the variables that it uses

    def evaluate(self, values: Values) -> int:
        try:
            result = self.function(values)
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
    return Expression(text, _function(tree), place, tuple(dict.fromkeys(names)))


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


def _function(node: ast.expr) -> Function:
    """Made once, since a search evaluates its conditions many thousand times."""
    match node:
        case ast.Constant(int(number)):
            return lambda _: number
        case ast.Name(name):
            return functools.partial(_look_up, name)
        case ast.Call(ast.Name("fixed"), [ast.Name(name)]):
            return lambda values: not isinstance(values[name], str)
        case ast.Call(ast.Name(callee), arguments):
            parts = list(map(_function, arguments))
            return lambda values: _FUNCTIONS[callee](*[part(values) for part in parts])
        case ast.UnaryOp(sign, operand):
            unary, inner = _OPERATORS[type(sign)], _function(operand)
            return lambda values: int(unary(inner(values)))
        case ast.BinOp(left, sign, right):
            binary, first, second = _OPERATORS[type(sign)], _function(left), _function(right)
            return lambda values: int(binary(first(values), second(values)))
        case ast.BoolOp(sign, operands):
            join, parts = all if isinstance(sign, ast.And) else any, list(map(_function, operands))
            return lambda values: join(part(values) for part in parts)
        case ast.Compare(left, signs, rights):
            parts = list(map(_function, [left, *rights]))
            links = list(zip(parts, [_OPERATORS[type(s)] for s in signs], parts[1:], strict=False))
            return lambda values: all(holds(a(values), b(values)) for a, holds, b in links)
        case ast.IfExp(condition, then, otherwise):
            test, yes, no = map(_function, (condition, then, otherwise))
            return lambda values: yes(values) if test(values) else no(values)
    raise AssertionError(node)


def _look_up(name: str, values: Values) -> int:
    if isinstance(found := values[name], str):
        raise NotFixedError(found)
    return found
