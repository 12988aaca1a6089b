"""The sample outputs under data/."""

import json
from pathlib import Path

DATA = Path(__file__).parent / "data"
EXPECTED = json.loads((DATA / "expected.json").read_text())
RUNS = [name for name in EXPECTED if not name.startswith(("list-", "show-"))]


def sample(name, stream):
    path = DATA / f"{name}.{stream}"
    return path.read_text("utf-8") if path.exists() else ""


def capture(name):
    """What a terminal shows: the client's stderr, then its stdout."""
    return sample(name, "stderr") + sample(name, "stdout")
