"""A record as JSON, and back. The dataclasses' annotations are the schema.

A field added with a default is stored and read with no change here, and older records still open.
Unknown keys are ignored, so `SCHEMA` changes only if a key changes its meaning.
"""

import dataclasses
import functools
import json
import math
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.results.record import SCHEMA, Record

MAX_RECORD_BYTES = 64_000_000
# Wide enough for rounding dust in an error; no sum, square or ratio of such times overflows.
_SHORTEST_US, _LONGEST_US = 1e-30, 1e30

Reader = Callable[[Any], Any]


def to_json(record: Record) -> dict[str, Any]:
    """The object that `--json` prints and the store keeps: the verdict first, then every field."""
    fields = _plain(record)
    for case, written in zip(record.cases, fields["cases"], strict=True):
        written["range_us"] = _plain(case.range_us)
    return {
        "schema": SCHEMA,
        "passed": record.passed,
        "backend": record.backend,
        "timing": record.timing,
        "geomean_us": record.geomean_us,
        "score_us": record.score_us,
        "range_us": _plain(record.range_us),
        "partial": record.partial,
        **fields,
    }


def from_json(data: Any) -> Record:
    """Read what `to_json` wrote, in this release or an earlier one. Raises `UsageError`."""
    schema = data.get("schema") if isinstance(data, dict) else None
    if type(schema) is not int or schema < 1:
        raise UsageError("is not a hipsmith record: it has no schema number")
    if schema > SCHEMA:
        raise UsageError(f"has schema {schema}, from a newer hipsmith; this one reads {SCHEMA}")
    try:
        record: Record = _reader(Record)(data)
    except _Mismatch as error:
        raise UsageError(f"is damaged: {'.'.join(error.place)} {error.complaint}") from None
    except ValueError as error:
        raise UsageError(f"is damaged: {error}") from None
    return record


def read_record(path: Path) -> Record:
    """Read a record file. The error names the file."""
    try:
        return from_json(json.loads(read_text(path, limit=MAX_RECORD_BYTES)))
    except UsageError as error:
        raise UsageError(error.message, file=str(path)) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"is damaged: not JSON ({error})", file=str(path)) from None


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {name: _plain(item) for name, item in vars(value).items()}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is float else _plain(item) for item in value]
    return value


class _Mismatch(Exception):
    def __init__(self, complaint: str, *place: str) -> None:
        self.complaint = complaint
        self.place = list(place)


@functools.cache
def _reader(annotation: Any) -> Reader:
    """Build the function that checks a JSON value against `annotation` and converts it."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if dataclasses.is_dataclass(annotation):
        return _dataclass_reader(annotation)
    if annotation is float:
        return _read_number
    if annotation == list[float]:
        return _read_numbers
    if annotation == dict[str, float]:
        return _read_named_numbers
    if origin is Literal:
        return functools.partial(_read_choice, arguments)
    if origin in (list, tuple):
        item = _reader(arguments[0])
        return lambda value: origin(map(item, _expect((list,), value)))
    if origin is dict:
        item = _reader(arguments[1])
        return lambda value: {key: item(each) for key, each in _expect((dict,), value).items()}
    if origin in (typing.Union, types.UnionType) and type(None) in arguments:
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    return functools.partial(_expect, arguments or (annotation,))


def _dataclass_reader(cls: Any) -> Reader:
    readers = {name: _reader(hint) for name, hint in typing.get_type_hints(cls).items()}
    required = [
        field.name
        for field in dataclasses.fields(cls)
        if field.default is field.default_factory is dataclasses.MISSING
    ]

    def read(value: Any) -> Any:
        fields = {}
        for name, item in _expect((dict,), value).items():
            if name in readers:
                try:
                    fields[name] = readers[name](item)
                except _Mismatch as error:
                    error.place.insert(0, name)
                    raise
        for name in required:
            if name not in fields:
                raise _Mismatch("is missing", name)
        return cls(**fields)

    return read


def _expect(kinds: tuple[type, ...], value: Any) -> Any:
    if type(value) not in kinds:
        raise _Mismatch(f"should be {' or '.join(kind.__name__ for kind in kinds)}")
    return value


def _read_choice(choices: tuple[str, ...], value: Any) -> Any:
    if value not in choices:
        raise _Mismatch(f"should be one of {', '.join(choices)}")
    return value


def _read_number(value: Any) -> float:
    if _expect((float, int), value) != 0 and not _SHORTEST_US <= value <= _LONGEST_US:
        raise _Mismatch("is not a possible time")
    return float(value)


def _read_numbers(value: Any) -> list[float]:
    """Numbers are most of a record, so sound ones are checked without a Python loop."""
    numbers: list[float] = _expect((list,), value)
    sound = set(map(type, numbers)) == {float} and math.isfinite(sum(numbers))
    if sound and min(numbers) >= _SHORTEST_US and max(numbers) <= _LONGEST_US:
        return numbers
    return [_read_number(number) for number in numbers]


def _read_named_numbers(value: Any) -> dict[str, float]:
    numbers = _read_numbers(list(_expect((dict,), value).values()))
    return dict(zip(value, numbers, strict=True))
