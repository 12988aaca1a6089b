import os
from pathlib import Path

import pytest


@pytest.fixture
def card(tmp_path, monkeypatch):
    """Plug in a pretend card, and return a function that reads what was asked of it."""

    def plug_in(maker):
        paths = [str(Path(__file__).parent / "pretend_gpu"), os.environ.get("PYTHONPATH")]
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
        monkeypatch.setenv("PRETEND_GPU", maker)
        monkeypatch.setenv("PRETEND_LOG", str(tmp_path / "card.log"))
        monkeypatch.setenv("HIPSMITH_CACHE", str(tmp_path / "cache"))
        return lambda: (tmp_path / "card.log").read_text().splitlines()

    return plug_in
