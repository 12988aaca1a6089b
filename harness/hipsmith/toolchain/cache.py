"""A content-addressed cache of builds that is bounded, and safe under concurrent runs and kills."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import xxhash

from hipsmith.errors import CannotJudgeError, UsageError

if TYPE_CHECKING:
    from filelock import BaseFileLock

LARGEST_DEFAULT_LIMIT = 32 * 2**30

_MANIFEST = ".manifest"  # each file's checksum
_LAYOUT = b"4"  # in every key, so that releases with other manifests can share the folder
_SIZES = "sizes"  # a line for what the last pruning left, and one for each entry since
_RECOUNT_SECONDS = 600  # an entry can grow after it was counted, as torch's build folders do
_RECENT_SECONDS = 60  # a running build may still need what it has looked up
_LARGE_BYTES = 32 * 2**20  # only a task's tensors are larger, and they are mapped at once
_ROOM_BYTES = 64 * 2**20  # with less free, a compiler may fail for that reason alone
_BLOCK_BYTES = 2**16  # stays in the CPU's cache
_ABANDONED_SECONDS = 3600
_ENTRY = re.compile(r"[0-9a-f]{32}")
_LEFTOVER = re.compile(r"[0-9a-f]{32}\.(?:draft|lock)")
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


@dataclass(frozen=True)
class CacheEntry:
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
    """`HIPSMITH_CACHE_LIMIT` in bytes. By default, half of the room that the disk has for it."""
    text = os.environ.get("HIPSMITH_CACHE_LIMIT", "").strip()
    if not text:
        return min(LARGEST_DEFAULT_LIMIT, (_free_bytes() + _counted_bytes()) // 2)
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
        checksums = msgspec.json.decode((entry / _MANIFEST).read_bytes(), type=dict[str, int])
        if any(_checksum(entry / name) != checksum for name, checksum in checksums.items()):
            return False
    except (OSError, msgspec.DecodeError):
        return False
    with contextlib.suppress(OSError):  # a cache that can only be read still serves
        os.utime(entry)
    return True


def cached(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills for `key`. It appears by one rename, so it is always whole."""
    entry = entry_of(kind, key)
    if not is_cached(kind, key):
        with _writing(), _lock(entry.with_suffix(".lock")):  # others wait for this run's result
            if not is_cached(kind, key):
                _publish(entry, build)
                _keep_within_limit(entry)
    return entry


def require_room() -> None:
    """Tools rarely say that the disk is full, so ask this before blaming a file for a failure."""
    if (free := _free_bytes()) < _ROOM_BYTES:
        raise CannotJudgeError(
            f"the disk that holds the cache at {cache_root()} is full: {free // 1024:,} KiB are "
            "free. Make room, or set HIPSMITH_CACHE to another folder"
        )


@contextlib.contextmanager
def in_use(entry: Path, if_alone: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Keep an entry from being pruned. `if_alone` runs while no other process can use it."""
    with contextlib.ExitStack() as held:
        with _lock(entry / "arrivals"):
            if not _is_in_use(entry):
                if_alone()
            held.enter_context(_lock(entry / f"{uuid.uuid4().hex}.user"))
        yield


def scratch_folder() -> Path:
    """A new folder for one run's files. If the run is killed, pruning removes it later."""
    folder = _new_draft(cache_root() / "scratch")
    require_room()
    with _writing():
        folder.mkdir(parents=True)
    return folder


def entries() -> list[CacheEntry]:
    """Least recently used first. Nothing else in the cache's folder is counted or ever removed."""
    found = []
    for folder in cache_root().glob("*/*"):
        with contextlib.suppress(OSError):  # another run may be removing it
            if _ENTRY.fullmatch(folder.name) and _is_ours(folder):
                found.append(CacheEntry(folder, _size_of(folder), folder.stat().st_mtime))
    return sorted(found, key=lambda entry: entry.last_used)


def prune(limit: int, *, newest: Path | None = None) -> int:
    """Remove the least recently used entries until `limit` bytes remain. Return the bytes freed.

    With the `newest` entry named, builds are under way: it stays, as do small and recent ones.
    """
    now, present = time.time(), entries()
    total, freed = sum(entry.size for entry in present), 0
    for entry in present:
        if total - freed <= limit:
            break
        is_needed = now - entry.last_used < _RECENT_SECONDS and entry.size < _LARGE_BYTES
        is_spared = newest is not None and (is_needed or entry.folder == newest)
        if not is_spared and not _is_in_use(entry.folder):
            _remove(entry.folder)
            freed += entry.size
    with contextlib.suppress(OSError):
        (cache_root() / _SIZES).write_text(f"{total - freed}\n")
        (cache_root() / "pruned").touch()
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
        (draft / _MANIFEST).write_bytes(msgspec.json.encode(checksums))
        _remove(entry)
        draft.rename(entry)
    except Exception:
        require_room()
        raise
    finally:
        entry.with_suffix(".lock").unlink(missing_ok=True)
        shutil.rmtree(draft, ignore_errors=True)


def _checksum(path: Path) -> int:
    """Of a large file, only its size and its two ends count: it may have gigabytes."""
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        is_large = size >= _LARGE_BYTES
        checksum = xxhash.xxh3_64(seed=size if is_large else 0)
        for at in (0, size - _BLOCK_BYTES) if is_large else range(0, size, _BLOCK_BYTES):
            checksum.update(os.pread(file.fileno(), _BLOCK_BYTES, at))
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
    """The kernel frees a process's lock when it ends, even after a kill."""
    try:
        for mark in entry.glob("*.user"):
            with _lock(mark).acquire(blocking=False):
                mark.unlink(missing_ok=True)
    except OSError as error:
        return isinstance(error, TimeoutError)
    return False


def _keep_within_limit(newest: Path) -> None:
    """Listing the whole cache takes a while, so a running sum says when that is due."""
    with (cache_root() / _SIZES).open("a") as sizes:
        sizes.write(f"{_size_of(newest)}\n")
    limit, stamp = cache_limit(), cache_root() / "pruned"
    is_old = not stamp.exists() or time.time() - stamp.stat().st_mtime > _RECOUNT_SECONDS
    if is_old or _counted_bytes() > limit:
        prune(limit * 9 // 10, newest=newest)


def _counted_bytes() -> int:
    with contextlib.suppress(OSError):
        return sum(map(int, re.findall(rb"\d+", (cache_root() / _SIZES).read_bytes())))
    return 0


def _free_bytes() -> int:
    root = cache_root()
    return shutil.disk_usage(next(filter(os.path.isdir, (root, *root.parents)))).free


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock  # which takes 40 ms, and most runs build nothing

    return FileLock(path, poll_interval=0.01)


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        require_room()
        raise CannotJudgeError(
            f"the cache at {cache_root()} cannot be written: {error.strerror}. "
            "Make room, or set HIPSMITH_CACHE to another folder"
        ) from error
