"""The one leaderboard score that is known together with its source."""

import json

import pytest
from support import SHARED, hipsmith, needs_shared
from workspaces import new_workspace


@needs_shared
def test_entry_721028_is_within_a_tenth_of_its_score(tmp_path):
    entry = SHARED / "entries" / "entry_721028.py"
    workspace = new_workspace(tmp_path)
    flags = ("--no-sanitize", "--backend", "emu", "--json")
    record = json.loads(hipsmith("bench", entry, *flags, cwd=workspace.root).stdout)
    assert record["geomean_us"] == pytest.approx(8.704, rel=0.1)
