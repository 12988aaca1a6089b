"""A workspace's own fit of the model's constants."""

import json
from pathlib import Path
from typing import Literal

import msgspec

from hipsmith.errors import UsageError
from hipsmith.files import read_text, write_atomically
from hipsmith.timing.model import Model

_MOST_BYTES = 2**20
_WAY_OUT = "`hipsmith calibrate --reset` goes back to the shipped constants"


class _Calibration(msgspec.Struct):
    version: Literal[1]
    constants: dict[str, float]


def calibration_path(root: Path) -> Path:
    return root / ".hipsmith" / "calibration.json"


def load_model(root: Path) -> Model:
    """The model that estimates in this workspace use."""
    path = calibration_path(root)
    if not path.exists():
        return Model()
    try:
        text = read_text(path, limit=_MOST_BYTES)
        return Model(msgspec.json.decode(text, type=_Calibration).constants)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"is damaged: {error}; {_WAY_OUT}", file=str(path)) from error
    except UsageError as error:
        raise UsageError(f"{error.message}; {_WAY_OUT}", file=str(path)) from error


def save_model(root: Path, model: Model, records: list[str]) -> Path:
    """`records` are the ids of those that it was fitted to."""
    stored = {"version": 1, "constants": model.changes, "records": records}
    path = calibration_path(root)
    write_atomically(path, json.dumps(stored, indent=2) + "\n")
    return path
