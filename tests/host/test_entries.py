"""Two real leaderboard entries by other people, unmodified and at full size."""

import pytest
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace
from support import ROOT, SHARED, needs_shared

pytestmark = needs_shared

SCORED = SHARED / "entries" / "entry_721028.py"
PIPELINED = SHARED / "entries" / "entry_568320.py"
SPLIT_K = [{"m": 16, "n": 128, "k": 4096, "seed": 1}]


@pytest.fixture(scope="module")
def session():
    with Session(Workspace.find(ROOT), Options(backend="emu", second_call=False)) as session:
        yield session


def kinds(record, severity):
    return {finding.kind for finding in record.findings if finding.severity == severity}


@pytest.mark.parametrize(
    ("entry", "warnings"),
    [(SCORED, {"input-modified"}), (PIPELINED, {"input-modified", "spill", "hazard"})],
    ids=["721028", "568320"],
)
def test_an_entry_passes_all_ten_cases_with_the_expected_warnings(session, entry, warnings):
    record = session.evaluate(entry)
    assert [case.passed for case in record.cases] == [True] * 10
    assert (kinds(record, "error"), kinds(record, "warning")) == (set(), warnings)
    assert all(case.kernels and not case.outside for case in record.cases)
    lines = entry.read_text().splitlines()
    for hazard in (each for each in record.findings if each.kind == "hazard"):
        assert "global_load_lds" in lines[hazard.line - 1] and "m0" in hazard.message


def test_the_atomic_split_k_path_is_right_but_races(session):
    assert kinds(session.evaluate(SCORED, SPLIT_K), "error") == {"race"}
    with Session(session.workspace, Options(backend="emu", sanitize=False)) as unwatched:
        record = unwatched.evaluate(SCORED, SPLIT_K)
    assert record.passed
    assert record.cases[0].outside == ["torch.zero_"]


def test_a_k_that_is_no_multiple_of_128_shows_a_real_bug(session):
    record = session.evaluate(SCORED, [{"m": 16, "n": 128, "k": 576, "seed": 1}])
    assert record.exit_code == 1
    assert "output matches" not in record.cases[0].message
