"""leaderboard.yaml and cases."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hipsmith.errors import UsageError
from hipsmith.workspace import Workspace, format_case
from hipsmith.workspace.config import read_workspace
from hipsmith.workspace.document import parse_document
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT

TEXT = (ROOT / "leaderboard.yaml").read_text()
WORKSPACE = Workspace.find(ROOT)


def read(text):
    return read_workspace(ROOT, parse_document(text, "leaderboard.yaml"))


def test_the_task_as_the_server_has_it():
    assert (WORKSPACE.name, WORKSPACE.gpu, WORKSPACE.architecture) == (
        "amd-mxfp4-mm",
        "MI355X",
        "gfx950",
    )
    assert (len(WORKSPACE.tests), len(WORKSPACE.benchmarks), WORKSPACE.ranking_by) == (4, 6, "geom")
    assert WORKSPACE.benchmarks[1] == {"m": 16, "n": 2112, "k": 7168, "seed": 15}
    assert WORKSPACE.deadline == datetime(2026, 4, 7, 7, 59, tzinfo=UTC)


def test_it_is_found_from_any_folder_inside(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT / "kernels" / "common")
    assert Workspace.find() == WORKSPACE
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="hipsmith init"):
        Workspace.find()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ranking_by: geom", "Ranking_By: GEOM"),
        ("\n", " \t\n"),
        ("\n  - ", "\n\xa0\xa0- "),
        ("version: 1", "---\nlang: py\nconfig: {main: eval.py}"),
        ("m: 8,", '"m": "008",'),
        ("07:59", "7:59"),
    ],
)
def test_other_spellings_mean_the_same(old, new):
    assert read(TEXT.replace(old, new)) == WORKSPACE


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ranking_by: geom", "ranking_by: best", "one of last, mean, geom"),
        ("ranking_by:", "rankingby:", "did you mean ranking_by"),
        ("test_timeout: 420", "test_timeout: -1", "at least 1"),
        ("m: 8,", "m: 8.5,", "whole number"),
        ("gpu: MI355X", "gpu: MI355X; rm", "may hold only"),
        ("2026-04-07", "07/04/2026", "must look like"),
        ("inputs: [", "outputs: [C]\ninputs: [", "neither a name"),
        ("[stream]", "stream", "must be a list"),
        ("version: 1", "version: 2", "newer hipsmith"),
    ],
)
def test_a_mistake_is_refused_at_its_line(old, new, words):
    with pytest.raises(UsageError, match=words) as refusal:
        read(TEXT.replace(old, new))
    assert refusal.value.line == TEXT.partition(old)[0].count("\n") + 1


def test_aliases_cannot_blow_up():
    laughs = "".join(f"  - &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(25))
    assert read(f"{TEXT}files:\n  - &a0 x\n{laughs}") == WORKSPACE


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.integers(0, len(TEXT)),
    st.integers(0, 30),
    st.text(":-[]{}&*!|>'\"#?, \n\t\0²a1", max_size=5),
)
def test_damage_gives_a_workspace_or_a_usage_error(position, cut, insertion):
    with suppress(UsageError):
        assert read(TEXT[:position] + insertion + TEXT[position + cut :]).cases


@pytest.mark.parametrize(
    ("text", "case"),
    [
        ("m=16,n=64,k=512", "m=16,n=64,k=512,seed=0"),
        ("K = 512, N=64 M=16,seed=3,", "m=16,n=64,k=512,seed=3"),
        ("16x128x512", "m=16,n=128,k=512,seed=0"),
        ("4 × 2880 X 512", "m=4,n=2880,k=512,seed=4565"),
        ("{ m: 16, n: 128, k: 512 }", "m=16,n=128,k=512,seed=0"),
        ('- {"m": 16, "n": 128, "k": 512, "seed": 7}', "m=16,n=128,k=512,seed=7"),
        ("k: 512; m: 4; n: 2880", "m=4,n=2880,k=512,seed=4565"),
    ],
)
def test_cases_as_people_type_them(text, case):
    assert format_case(WORKSPACE.parse_case(text)) == case


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("m=16,n=64", "lacks k"),
        ("m=1,n=64,k=x", "whole number"),
        ("m=1,n=64,k=64,q=1", "unknown key"),
        ("m=1,m=2", "twice"),
        ("16x64", "m x n x k"),
        ("small", "KEY=VALUE"),
    ],
)
def test_a_bad_case_names_the_cause(text, words):
    with pytest.raises(UsageError, match=f"{words}.*Write it like m="):
        WORKSPACE.parse_case(text)
