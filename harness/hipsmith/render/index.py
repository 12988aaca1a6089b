"""An index includes a whole library. A rendered file gets only the headers that its code uses.

Declarations are found as clang-format lays them out: at the start of a line.
"""

import re
from collections.abc import Iterator, Mapping, Set

INDEX = re.compile(r"^// hipsmith: index$", re.MULTILINE)

_STARTS_DECLARATION = re.compile(r"(?!template|namespace|using namespace|static_assert)\w")
_TYPE = re.compile(
    r"^(?:#define |(?:struct|class|enum class|enum) (?:alignas\(\w+\) )?|using [\w:]+::)(\w+)",
    re.MULTILINE,
)
_VALUE = re.compile(r"(\w+) =")
_FUNCTION = re.compile(r"[^(=]*?(\w+)\(")
_FREE_OPERATOR = re.compile(r"^(?:\S.*\boperator\b|.*\boperator\b.*\\$)", re.MULTILINE)


def names_outside_strings(code: str) -> set[str]:
    return set(re.findall(r'"(?:\\.|[^"\\\n])*"|(\w+)', code)) - {""}


def used_headers(headers: Mapping[str, str], used: Set[str]) -> Iterator[str]:
    """Of these names and their code, those that declare a `used` name, or an operator.

    A function belongs to the first header that has it: a later overload comes with its own types.
    """
    wanted = set(used)
    for name, code in headers.items():
        lines = [line for line in code.split("\n") if _STARTS_DECLARATION.match(line)]
        heads = [line.partition("(")[0] for line in lines]
        others = {*_TYPE.findall(code), *_VALUE.findall("\n".join(heads))}
        functions = {match[1] for match in map(_FUNCTION.match, lines) if match}
        if wanted & (others | functions) or _FREE_OPERATOR.search(code):
            yield name
        wanted -= functions - others
