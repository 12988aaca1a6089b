"""Records on disk: the format, damage, and runs that collide or die."""

import copy
import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hipsmith.errors import UsageError
from hipsmith.results import Store, from_json, read_record, to_json
from hipsmith.results.compare import Side, compare
from hipsmith.results.export import as_json
from hipsmith.results.store import IndexEntry
from hypothesis import given, settings
from hypothesis import strategies as st
from results.history import contains, record

# Never edit this file: every later release must open it. Its times are invented.
FROZEN = Path(__file__).parent / "data" / "record-v1.json"
FROZEN_JSON = json.loads(FROZEN.read_text())

WRITER = """
import os, signal, sys
from pathlib import Path
from hipsmith.results import Record, Source, Store
store, count, die_at = Store(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])
calls = iter(range(10**6))
os.fsync = lambda file: next(calls) == die_at and os.kill(os.getpid(), signal.SIGKILL)
for index in range(count):
    store.save(Record(Source("racer")), b"version %d" % index)
    store.history()
"""


def writer(folder, count, die_at=-1):
    return subprocess.Popen([sys.executable, "-c", WRITER, folder, str(count), str(die_at)])


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def test_a_version_1_record_opens_and_keeps_every_key():
    frozen = read_record(FROZEN)
    assert frozen.findings[0].workgroup == (1, 0, 0)
    assert contains(to_json(frozen), FROZEN_JSON)


def test_a_saved_record_comes_back_whole_with_its_source(tmp_path):
    store, original = Store(tmp_path), read_record(FROZEN)
    assert read_record(store.save(original, b"code \xff")) == original
    assert store.source(original.submission.sha256) == b"code \xff"
    assert store.source("../../leaderboard") is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_on_windows_is_the_same_record(tmp_path, encoding):
    (tmp_path / "r.json").write_text(FROZEN.read_text(), encoding, newline="\r\n")
    assert read_record(tmp_path / "r.json") == read_record(FROZEN)


def test_a_score_needs_every_case_and_never_mixes_ranked_with_plain_times():
    both = record("a", [2.0, 8.0])
    both.cases += record("a", [3.0, 27.0], phase="ranked").cases
    assert both.geomean_us == pytest.approx(9.0)
    both.ranking_by = "mean"
    assert both.score_us == 15.0
    both.cases[-1].mean_us = None
    assert both.geomean_us is both.score_us is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        (FROZEN.read_text()[:700], "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not a hipsmith record"),
        (json.dumps(FROZEN_JSON | {"schema": 2}), "from a newer hipsmith"),
        (json.dumps(FROZEN_JSON | {"cases": [{"passed": True}]}), "missing required field `args`"),
        (FROZEN.read_text().replace('"mean_us": 4.0', '"mean_us": NaN'), "].mean_us`"),
        (FROZEN.read_text().replace("[3.5,", "[-3.5,"), "].samples_us[0]`"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_or_newer_record_is_named_and_skipped(desk, text, cause):
    _, damaged = desk.keep(record("sound"), record("damaged"))
    damaged.write_text(text)
    result = desk.run("results")
    assert result.exit_code == 0
    assert "sound" in result.stdout and "damaged" not in result.stdout
    assert damaged.name in result.stderr and cause in result.stderr


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(list(places(FROZEN_JSON))[1:]),
    st.sampled_from([None, True, 0, -1, 0.0, 1e-30, 1e30, 1e308, 10**400, "", "x", [], [0], {}]),
)
def test_any_altered_record_is_refused_or_usable(place, value):
    data = target = copy.deepcopy(FROZEN_JSON)
    for key in place[:-1]:
        target = target[key]
    target[place[-1]] = value
    try:
        altered = from_json(data)
        sides = [Side("a", read_record(FROZEN)), Side("b", altered)]
        comparison = compare(sides, allow_mixed=True)
    except UsageError:
        return
    assert IndexEntry.of(altered, "file.json").name == altered.submission.name
    json.dumps([to_json(altered), as_json(comparison)], allow_nan=False)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: data.replace(b"one", b"two")]
)
def test_a_damaged_index_changes_nothing(tmp_path, damage):
    store = Store(tmp_path)
    store.save(record("one"))
    before = store.history()
    (index,) = tmp_path.glob(".index*")
    index.write_bytes(damage(index.read_bytes()))
    assert store.history() == before


def test_two_runs_at_once_lose_nothing(tmp_path):
    assert [each.wait() for each in [writer(tmp_path, 40), writer(tmp_path, 40)]] == [0, 0]
    store = Store(tmp_path)
    history = store.history()
    assert (len(history.entries), history.skipped) == (80, [])
    assert all(store.source(entry.sha256) for entry in history.entries)


@pytest.mark.parametrize("die_at", [2, 3], ids=["source", "record"])
def test_a_run_killed_while_writing_leaves_a_sound_history(tmp_path, die_at):
    assert writer(tmp_path, 2, die_at).wait() == -signal.SIGKILL
    history = Store(tmp_path).history()
    assert (len(history.entries), history.skipped) == (1, [])


def test_a_full_disk_is_an_error_that_costs_no_earlier_record(tmp_path, monkeypatch):
    def full(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    store = Store(tmp_path)
    store.save(record("early"))
    files = set(tmp_path.iterdir())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        store.save(record("late"))
    assert set(tmp_path.iterdir()) == files
    assert [entry.name for entry in store.history().entries] == ["early"]
