"""The history of runs: one JSON file a record, and one copy of each source.

Every file is published by an atomic rename under a name of its own, so runs need no lock, and one
that is killed leaves at most a hidden draft. The index only saves time: it is checked against each
file's size and date, and rebuilt from the records wherever it is missing, torn or out of date.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hipsmith.errors import UsageError
from hipsmith.files import write_atomically
from hipsmith.results.codec import read_record, to_json
from hipsmith.results.record import Phase, Record, shape_key


@dataclass
class IndexEntry:
    """What listing and look-up need of a record, without its samples."""

    file: str
    id: str
    created: str
    name: str
    path: str | None
    sha256: str | None
    exit_code: int
    timing: str | None
    device: str | None
    leaderboard: str | None
    phase: Phase
    shapes: list[str]
    timed_phases: list[Phase]
    partial: bool
    score_us: float | None

    @classmethod
    def of(cls, record: Record, file: str) -> "IndexEntry":
        return cls(
            file=file,
            id=record.id or Path(file).stem,
            created=record.created or "",
            name=record.submission.name,
            path=record.submission.path,
            sha256=record.submission.sha256,
            exit_code=record.exit_code,
            timing=record.timing,
            device=record.device,
            leaderboard=record.leaderboard,
            phase=record.scored_phase,
            shapes=[shape_key(case.args) for case in record.scored_cases],
            timed_phases=record.timed_phases,
            partial=record.partial,
            score_us=record.score_us,
        )


@dataclass
class History:
    entries: list[IndexEntry]  # oldest first
    skipped: list[str]  # one message for each file that could not be read, naming it


class Store:
    """The records under one folder, usually a workspace's `results_dir`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index = folder / ".index-1.jsonl"

    def save(self, record: Record, source: bytes | None = None) -> Path:
        """Keep `record` and a copy of its source, filling in its id, date and source hash."""
        if source is not None:
            digest = hashlib.sha256(source).hexdigest()
            record.submission = dataclasses.replace(record.submission, sha256=digest)
            # The source goes first, so that no record refers to a copy that is not there.
            write_atomically(self._source_path(digest), source)
        record.id = uuid.uuid4().hex[:12]
        record.created = record.created or datetime.now(UTC).isoformat(timespec="microseconds")
        stamp = re.sub(r"[^\dT]", "", record.created[:19])
        path = self.folder / f"{stamp}-{record.id}.json"
        write_atomically(path, json.dumps(to_json(record)) + "\n")
        with contextlib.suppress(OSError), self._index.open("a") as index:
            index.write(_index_line(_fingerprint(path.stat()), IndexEntry.of(record, path.name)))
        return path

    def history(self) -> History:
        known = self._read_index()
        fresh: list[tuple[str, IndexEntry]] = []
        skipped, changed = [], False
        for name, fingerprint in self._files():
            entry = known.get((name, fingerprint))
            if entry is None:
                try:
                    entry, changed = IndexEntry.of(read_record(self.folder / name), name), True
                except UsageError as error:
                    skipped.append(str(error))
                    continue
            fresh.append((fingerprint, entry))
        if changed:
            with contextlib.suppress(UsageError):  # a read-only history can still be listed
                write_atomically(self._index, "".join(_index_line(*pair) for pair in fresh))
        entries = sorted((entry for _, entry in fresh), key=lambda each: (each.created, each.file))
        return History(entries, sorted(skipped))

    def load(self, entry: IndexEntry) -> Record:
        return read_record(self.folder / entry.file)

    def source(self, sha256: str | None) -> bytes | None:
        """The stored copy of a source, or None if there is no sound one."""
        if sha256 is None or not re.fullmatch(r"[0-9a-f]{64}", sha256):
            return None
        try:
            source = self._source_path(sha256).read_bytes()
        except OSError:
            return None
        return source if hashlib.sha256(source).hexdigest() == sha256 else None

    def _source_path(self, sha256: str) -> Path:
        return self.folder / "sources" / f"{sha256}.py"

    def _files(self) -> list[tuple[str, str]]:
        try:
            listing = list(os.scandir(self.folder))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise UsageError(f"cannot be read: {error.strerror}", file=str(self.folder)) from error
        files = []
        for file in listing:
            if file.name.endswith(".json") and not file.name.startswith("."):
                with contextlib.suppress(OSError):  # deleted since it was listed
                    files.append((file.name, _fingerprint(file.stat())))
        return files

    def _read_index(self) -> dict[tuple[str, str], IndexEntry]:
        try:
            lines = self._index.read_bytes().splitlines()
        except OSError:
            return {}
        known = {}
        for line in lines:
            checksum, _, text = line.partition(b" ")
            if checksum == _checksum(text):
                fingerprint, fields = json.loads(text)
                known[fields[0], fingerprint] = IndexEntry(*fields)
        return known


def _fingerprint(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}"


def _checksum(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=4).hexdigest().encode()


def _index_line(fingerprint: str, entry: IndexEntry) -> str:
    fields: list[Any] = list(vars(entry).values())
    text = json.dumps([fingerprint, fields])
    return f"{_checksum(text.encode()).decode()} {text}\n"
