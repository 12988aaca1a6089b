"""A content-addressed cache of builds that is bounded, and safe under concurrent runs and kills."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import xxhash

from hipsmith.errors import CannotJudgeError, UsageError

DEFAULT_LIMIT = 2 * 2**30
IN_USE = "in-use"  # a process that keeps using an entry holds a lock on this file in it

_MANIFEST = ".manifest"  # each file's checksum
_LAYOUT = b"3"  # in every key, so that releases with other manifests can share the folder
_PRUNE_SECONDS = 60  # between looks at the cache's size
_RECENT_SECONDS = 60  # another run may be about to read an entry that it has just looked up
_ABANDONED_SECONDS = 3600
_ENTRY = re.compile(r"[0-9a-f]{32}")
_LEFTOVER = re.compile(r"[0-9a-f]{32}\.(?:draft|lock)")
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


@dataclass(frozen=True)
class Entry:
    folder: Path
    size: int
    last_used: float


def cache_root() -> Path:
    """`HIPSMITH_CACHE`, else `hipsmith` in the user's cache folder."""
    if chosen := os.environ.get("HIPSMITH_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or _home() / ".cache").absolute() / "hipsmith"


def _home() -> Path:
    """A container's user may have no home, and then gets a private temporary folder."""
    with contextlib.suppress(RuntimeError):
        return Path.home()
    folder = Path(tempfile.gettempdir()) / f"hipsmith-user-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():  # what is in the cache gets executed
        raise CannotJudgeError(f"{folder} is another user's; set HOME or HIPSMITH_CACHE")
    return folder


def cache_limit() -> int:
    """`HIPSMITH_CACHE_LIMIT` in bytes."""
    text = os.environ.get("HIPSMITH_CACHE_LIMIT", "").strip()
    if not text:
        return DEFAULT_LIMIT
    if size := re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.upper()):
        return int(float(size[1]) * _UNITS[size[2]])
    raise UsageError(f"HIPSMITH_CACHE_LIMIT must be a size such as 500M or 4G, not {text!r}")


def content_key(*parts: str | bytes) -> str:
    digest = hashlib.sha256(_LAYOUT)
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:32]


def entry_of(kind: str, key: str) -> Path:
    return cache_root() / kind / key


def is_cached(kind: str, key: str) -> bool:
    """Whether the entry is there, and whole: a power cut or a clean-up tool may have hurt it."""
    entry = entry_of(kind, key)
    try:
        checksums = json.loads((entry / _MANIFEST).read_bytes())
        if any(_checksum(entry / name) != checksum for name, checksum in checksums.items()):
            return False
    except (OSError, ValueError, AttributeError):
        return False
    with contextlib.suppress(OSError):  # a cache that can only be read still serves
        os.utime(entry)
    return True


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills for `key`. It appears by one rename, so it is always whole."""
    entry = entry_of(kind, key)
    if not is_cached(kind, key):
        with _writing(), _locked(entry):
            if not is_cached(kind, key):
                _publish(entry, build)
        _prune_now_and_then()
    return entry


def scratch_folder() -> Path:
    """A new folder for one run's files. If the run is killed, pruning removes it later."""
    folder = _new_draft(cache_root() / "scratch")
    with _writing():
        folder.mkdir(parents=True)
    return folder


def entries() -> list[Entry]:
    """Least recently used first. Nothing else in the cache's folder is counted or ever removed."""
    found = []
    for folder in cache_root().glob("*/*"):
        with contextlib.suppress(OSError):  # another run may be removing it
            if _ENTRY.fullmatch(folder.name) and _is_ours(folder):
                found.append(Entry(folder, _size_of(folder), folder.stat().st_mtime))
    return sorted(found, key=lambda entry: entry.last_used)


def prune(limit: int, *, spare_seconds: float = _RECENT_SECONDS) -> int:
    """Remove the least recently used entries until `limit` bytes remain. Return the bytes freed."""
    now, present = time.time(), entries()
    excess, freed = sum(entry.size for entry in present) - limit, 0
    for entry in present:
        if freed >= excess or now - entry.last_used < spare_seconds:
            break
        if not _is_in_use(entry.folder):
            _remove(entry.folder)
            freed += entry.size
    for path in cache_root().glob("*/*.*"):
        with contextlib.suppress(OSError):
            if _LEFTOVER.fullmatch(path.name) and now - path.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return freed


def _publish(entry: Path, build: Callable[[Path], None]) -> None:
    # A name of its own, because the compiler of a killed run may still be writing to another.
    draft = _new_draft(entry.parent)
    draft.mkdir()
    try:
        build(draft)
        files = (file for file in draft.rglob("*") if file.is_file())
        checksums = {str(file.relative_to(draft)): _checksum(file) for file in files}
        (draft / _MANIFEST).write_text(json.dumps(checksums))
        _remove(entry)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _checksum(path: Path) -> int:
    checksum = xxhash.xxh3_64()
    with path.open("rb", buffering=0) as file:
        while block := file.read(2**16):  # stays in the CPU's cache
            checksum.update(block)
    return checksum.intdigest()


def _new_draft(parent: Path) -> Path:
    return parent / f"{uuid.uuid4().hex}.draft"


def _remove(entry: Path) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(entry.rename(_new_draft(entry.parent)), ignore_errors=True)


def _size_of(folder: Path | str) -> int:
    """Not by pathlib, which takes a second over the thousands of entries that Triton makes."""
    with os.scandir(folder) as found:
        return sum(
            _size_of(each.path) if each.is_dir(follow_symlinks=False) else os.lstat(each).st_size
            for each in found
        )


def _is_ours(folder: Path) -> bool:
    return (folder / _MANIFEST).exists()


def _is_in_use(entry: Path) -> bool:
    try:
        with (entry / IN_USE).open("rb") as mark:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _prune_now_and_then() -> None:
    limit, stamp = cache_limit(), cache_root() / "pruned"
    with contextlib.suppress(OSError):
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > _PRUNE_SECONDS:
            stamp.touch()
            prune(limit)


@contextlib.contextmanager
def _locked(entry: Path) -> Iterator[None]:
    """Lets one run build while others wait for its result. The kernel unlocks after a kill."""
    lock = entry.with_suffix(".lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with lock.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if os.fstat(file.fileno()).st_nlink:  # else its last holder has removed it
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotJudgeError(
            f"the cache at {cache_root()} cannot be written: {error.strerror}. "
            "Make room, or set HIPSMITH_CACHE to another folder"
        ) from error
