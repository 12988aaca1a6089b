"""Render, check and time GPU kernel competition submissions without the GPU."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from hipsmith.api import bench, debug, evaluate
    from hipsmith.debugger.snapshot import Probe, Snapshot
    from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError, UsageError
    from hipsmith.render import resolve_submission
    from hipsmith.results import CaseResult, Finding, Record, to_json
    from hipsmith.run.options import Options
    from hipsmith.run.session import Session
    from hipsmith.workspace import Workspace

__all__ = [
    "CannotJudgeError",
    "CaseResult",
    "Finding",
    "HipsmithError",
    "Options",
    "Probe",
    "Record",
    "Session",
    "Snapshot",
    "SubmissionError",
    "UsageError",
    "Workspace",
    "bench",
    "debug",
    "evaluate",
    "resolve_submission",
    "to_json",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command line starts without it."""
    if name in __all__:
        for module in ("errors", "results", "api"):
            if name in (names := vars(importlib.import_module(f"hipsmith.{module}"))):
                return names[name]
    raise AttributeError(f"module 'hipsmith' has no attribute {name!r}")
