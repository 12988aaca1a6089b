"""The cache stays whole and bounded, whatever happens to a build."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain import cache
from workspaces import invoke

KEY = cache.content_key("key")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HIPSMITH_CACHE", str(tmp_path / "a café"))
    return tmp_path / "a café"


def store(name="key", size=1000, age=0):
    entry = cache.cached(
        "test", cache.content_key(name), lambda f: (f / "a").write_bytes(b"x" * size)
    )
    os.utime(entry, (time.time() - age,) * 2)
    return entry


def test_runs_at_once_build_once():
    built = []

    def build(folder):
        built.append(folder)
        time.sleep(0.1)
        (folder / "a").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda _: cache.cached("test", KEY, build), range(4)))
    assert len(built) == 1
    assert {(entry / "a").read_text() for entry in entries} == {"whole"}


def test_a_killed_build_leaves_nothing_that_counts(root):
    killed = f"""
import os
import shutil
from hipsmith.toolchain import cache

def build(folder):
    (folder / "a").write_text("half")
    os.kill(os.getpid(), 9)

cache.cached("test", "{KEY}", build)
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == -9
    assert (store() / "a").stat().st_size == 1000
    (draft,) = root.glob("test/*.draft")
    os.utime(draft, (0, 0))
    cache.prune(2**30)
    assert [path.name for path in root.glob("test/*")] == [KEY]


def test_a_full_disk_is_named_and_poisons_nothing(root):
    def build(folder):
        (folder / "a").write_text("half")
        raise OSError(28, os.strerror(28))

    with pytest.raises(CannotJudgeError, match="cannot be written: No space left"):
        cache.cached("test", KEY, build)
    assert list(root.glob("test/*")) == []


@pytest.mark.parametrize(
    "damage",
    [os.unlink, lambda file: file.write_bytes(b""), lambda file: file.write_bytes(bytes(1000))],
)
def test_a_damaged_entry_is_built_again(damage):
    damage(store() / "a")
    assert (store() / "a").read_bytes() == b"x" * 1000


def test_a_user_without_a_home_gets_a_private_cache(tmp_path, monkeypatch):
    def unknown(uid):
        raise KeyError(uid)

    for name in ("HOME", "XDG_CACHE_HOME", "HIPSMITH_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", unknown)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (home,) = {each for each in store().parents if each.parent == tmp_path}
    assert home.stat().st_mode & 0o777 == 0o700


def test_the_least_recently_used_go_first_but_not_those_in_use(root, monkeypatch):
    held, old, used, young = (store(name, age=900 - 100 * at) for at, name in enumerate("abcd"))
    assert cache.is_cached("test", used.name)
    monkeypatch.setenv("HIPSMITH_CACHE_LIMIT", "4.8K")
    alone = []
    with cache.in_use(held, lambda: alone.append(1)), cache.in_use(held, lambda: alone.append(2)):
        assert alone == [1]
        new = store("e")
    assert [each.exists() for each in (held, old, used, young, new)] == [
        True,
        False,
        True,
        True,
        True,
    ]


def test_large_entries_go_at_once_however_recent(monkeypatch):
    monkeypatch.setenv("HIPSMITH_CACHE_LIMIT", "100M")
    small = store()
    for name in "abcd":
        newest = store(name, 40 * 2**20)
        assert sum(each.size for each in cache.entries()) <= 100 * 2**20
    assert small.exists() and cache.is_cached("test", newest.name)
    os.truncate(newest / "a", 39 * 2**20)
    assert not cache.is_cached("test", newest.name)


def test_any_failure_on_a_full_disk_is_the_disks(monkeypatch):
    usage = shutil.disk_usage("/")._replace(free=100 * 1024)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    for step in (cache.scratch_folder, lambda: cache.cached("test", KEY, lambda _: 1 / 0)):
        with pytest.raises(CannotJudgeError, match=r"disk .* is full: 100 KiB are free"):
            step()


def test_the_command_shows_and_clears_only_what_is_ours(root, monkeypatch):
    monkeypatch.setenv("HIPSMITH_CACHE_LIMIT", "2G")
    entry = store()
    foreign = root / "photos" / KEY
    foreign.mkdir(parents=True)
    facts = json.loads(invoke(None, "cache", "--json").stdout)
    assert (facts["entries"], facts["path"], facts["limit_bytes"]) == (1, str(root), 2**31)
    assert invoke(None, "cache", "clear").exit_code == 0
    assert not entry.exists() and foreign.exists()

    monkeypatch.setenv("HIPSMITH_CACHE_LIMIT", "lots")
    refused = invoke(None, "cache")
    assert refused.exit_code == 2 and "HIPSMITH_CACHE_LIMIT" in refused.stderr
