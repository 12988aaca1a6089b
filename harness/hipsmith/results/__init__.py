"""The result record, its store, and comparison."""

from hipsmith.results.codec import from_json, read_record, to_json
from hipsmith.results.record import CaseArgs, CaseResult, Finding, Record, Source, shape_of
from hipsmith.results.store import Store

__all__ = [
    "CaseArgs",
    "CaseResult",
    "Finding",
    "Record",
    "Source",
    "Store",
    "from_json",
    "read_record",
    "shape_of",
    "to_json",
]
