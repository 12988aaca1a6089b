"""Cases: the keyword arguments of the task's input generator."""

import math
import re
from collections.abc import Sequence

from hipsmith.errors import UsageError
from hipsmith.workspace.document import Node, parse_scalar, suggest

CaseArgs = dict[str, int | str | bool | tuple[int, ...]]

SEED = "seed"
_KINDS = {int: "a whole number", bool: "true or false", str: "a word", tuple: "a list like [1,2]"}
_PAIR = re.compile(r"(?:\[[^\]]*\]|[^,;\s])+")


def _without_seed(case: CaseArgs) -> CaseArgs:
    return {key: value for key, value in case.items() if key != SEED}


def size_of(case: CaseArgs) -> int:
    """A rough measure, to put small cases first."""
    return math.prod(value for value in _without_seed(case).values() if type(value) is int)


def format_case(case: CaseArgs) -> str:
    """The case as `--case` takes it."""
    return ",".join(f"{key}={_format_value(value)}" for key, value in case.items())


def _format_value(value: object) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, tuple) else str(value)


def read_cases(node: Node) -> list[CaseArgs]:
    """Read a list of cases, allowing only the values that the server's case file can carry."""
    cases: list[CaseArgs] = []
    for item in node.items():
        case: CaseArgs = {}
        for key, field in item.mapping().items():
            is_list = isinstance(field.value, list)
            case[key] = value = _read_list(field) if is_list else field.scalar()
            if not key.isidentifier():
                field.refuse(f"{key!r} cannot name an argument of generate_input")
            if isinstance(value, str) and not value.isidentifier():
                kinds = "a whole number, a list of them, true, false or a word"
                field.refuse(f"{key} must be {kinds}, not {value!r}")
        if not case:
            item.refuse("a case needs at least one `key: value`")
        cases.append(case)
    return cases


def _read_list(node: Node) -> tuple[int, ...]:
    """As a tuple, which is what the evaluator passes on."""
    return tuple(item.integer(-(2**63), 2**63 - 1) for item in node.items())


def parse_case(text: str, known: Sequence[CaseArgs]) -> CaseArgs:
    """Read a case, modelled on the `known` ones.

    It may be `m=16,n=64,k=512`, `16x64x512`, task.yml's `{m: 16, n: 64, k: 512}` or the server's
    `k: 512; m: 16; n: 64`. A missing seed is that of the known case with the same shape, or else 0.
    """
    examples = {key: value for case in known for key, value in case.items()}
    needed = [key for key in _without_seed(examples) if all(key in case for case in known)]
    try:
        given = _parse_pairs(_as_pairs(text, needed), examples)
        if missing := [key for key in needed if key not in given]:
            raise UsageError(f"it lacks {', '.join(missing)}")
    except UsageError as error:
        example = format_case(_without_seed(known[0]))
        raise UsageError(f"case {text!r}: {error.message}. Write it like {example}") from None
    if SEED in examples and SEED not in given:
        given[SEED] = next((case.get(SEED, 0) for case in known if _without_seed(case) == given), 0)
    return {key: given[key] for key in examples if key in given}


def _as_pairs(text: str, keys: Sequence[str]) -> str:
    """Without YAML's or JSON's punctuation, and with bare sizes named in the order of `keys`."""
    bare = re.sub(r"""^\s*(?:-\s*(?={))?[{(]|[})]\s*$|["']""", "", text)
    sizes = re.split(r"\s*[x×,*\s]\s*", bare.strip(), flags=re.IGNORECASE)
    if not all(size.isdecimal() for size in sizes):
        return bare
    if len(sizes) != len(keys):
        raise UsageError(f"bare sizes must be {' x '.join(keys)}")
    return ",".join(f"{key}={size}" for key, size in zip(keys, sizes, strict=True))


def _parse_pairs(text: str, examples: CaseArgs) -> CaseArgs:
    spellings = {key.lower(): key for key in examples}
    given: CaseArgs = {}
    for pair in _PAIR.findall(re.sub(r"\s*[=:]\s*", "=", text)):
        name, equals, written = pair.partition("=")
        key = name if name in examples else spellings.get(name.lower())
        value = _parse_value(written)
        if not equals:
            raise UsageError(f"{pair!r} is not KEY=VALUE")
        if key is None:
            raise UsageError(f"unknown key {name!r}; {suggest(name, examples)}")
        if key in given:
            raise UsageError(f"{key} is given twice")
        kind = type(examples[key])
        if type(value) is not kind or (kind is str and not written.isidentifier()):
            raise UsageError(f"{key} must be {_KINDS[kind]}, not {written!r}")
        given[key] = value
    return given


def _parse_value(text: str) -> int | str | bool | tuple[int, ...]:
    if re.fullmatch(r"\[\s*(?:[+-]?[0-9]{1,19}\s*(?:,\s*|(?=\])))*\]", text):
        return tuple(map(int, re.findall(r"[+-]?[0-9]+", text)))
    return parse_scalar(text)
