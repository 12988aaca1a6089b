"""A record as JSON, and back. The dataclasses' annotations are the schema.

A field added with a default is stored and read with no change here, and older records still open.
Unknown keys are ignored, so `SCHEMA` changes only if a key changes its meaning.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.results.record import SCHEMA, Record

MAX_RECORD_BYTES = 64_000_000


def to_json(record: Record) -> dict[str, Any]:
    """The object that `--json` prints and the store keeps: the verdict first, then every field."""
    fields = asdict(record, dict_factory=_with_lists)
    for case, written in zip(record.cases, fields["cases"], strict=True):
        written["range_us"] = case.range_us and list(case.range_us)
    return {
        "schema": SCHEMA,
        "passed": record.passed,
        "backend": record.backend,
        "timing": record.timing,
        "geomean_us": record.geomean_us,
        "score_us": record.score_us,
        "range_us": record.range_us and list(record.range_us),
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
        return msgspec.convert(data, Record)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UsageError(f"is damaged: {error}") from None


def read_record(path: Path) -> Record:
    """Read a record file. The error names the file."""
    try:
        return from_json(json.loads(read_text(path, limit=MAX_RECORD_BYTES)))
    except UsageError as error:
        raise UsageError(error.message, file=str(path)) from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"is damaged: not JSON ({error})", file=str(path)) from None


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
