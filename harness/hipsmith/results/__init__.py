"""The result record, its store, and comparison."""

from hipsmith.results.record import CaseArgs, CaseResult, Finding, Record, Source

__all__ = ["CaseArgs", "CaseResult", "Finding", "Record", "Source"]
