"""Finding the records that a user means by a name, a submission's path, an id or a record file."""

import hashlib
import operator
import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import read_bytes
from hipsmith.results.codec import read_record
from hipsmith.results.compare import Side
from hipsmith.results.record import Record, shape_key
from hipsmith.results.store import IndexEntry, Store

SHORT_ID = 8
MAX_SOURCE_BYTES = 64_000_000

Kind = tuple[str | None, str | None, str]  # timing, device and phase: equal kinds compare


def is_record_file(spec: str) -> bool:
    return spec.lower().endswith(".json")


def _is_submission_file(spec: str) -> bool:
    return spec.lower().endswith((".py", ".yaml", ".yml"))


def file_hash(path: Path) -> str | None:
    """The hash that a record of this file would carry, or None if it cannot be read."""
    try:
        return hashlib.sha256(read_bytes(path, limit=MAX_SOURCE_BYTES)).hexdigest()
    except UsageError:
        return None


def steps_back(spec: str) -> tuple[str, int]:
    """Split `tuned~2`, the record of `tuned` two before its latest."""
    match = re.fullmatch(r"(.+)~([0-9]{1,9})", spec, re.DOTALL)
    return (match[1], int(match[2])) if match else (spec, 0)


@dataclass
class Lookup:
    """A workspace's history, searched as the command line spells things."""

    store: Store
    entries: list[IndexEntry]
    root: Path  # records keep paths relative to this

    def matching(self, spec: str) -> list[IndexEntry]:
        """The records of a name or a file, or the one with an id; oldest first."""
        if _is_submission_file(spec):
            # `import --name a.py` gives a record the name of a file, but not its path.
            stem = Path(spec).stem
            files = {each.file for each in self._of_file(self._file(spec))}
            return [
                each
                for each in self.entries
                if each.file in files or (each.name == stem and Path(each.path or "").stem != stem)
            ]
        named = [entry for entry in self.entries if entry.name == spec]
        if named or len(spec) < 4:
            return named
        identified = [entry for entry in self.entries if entry.id.startswith(spec.lower())]
        if len({entry.id for entry in identified}) > 1:
            raise UsageError(f"several records have an id that starts with {spec}; give more of it")
        return identified

    def one(self, spec: str) -> Record:
        """The latest record that `spec` means, timed or not."""
        if is_record_file(spec):
            return read_record(Path(spec))
        name, back = steps_back(spec)
        return self.store.load(_step_back(self.matching(name), name, back, "record"))

    def sides(self, specs: Sequence[str], timing: str | None = None) -> list[Side]:
        """The latest timed record of each spec, of a kind that they all have if there is one."""
        files = {spec: read_record(Path(spec)) for spec in specs if is_record_file(spec)}
        choices = {spec: self._timed(spec, timing) for spec in specs if spec not in files}
        pinned = [[IndexEntry.of(record, spec)] for spec, record in files.items()]
        kind = _newest_shared_kind([*choices.values(), *pinned])

        sides = []
        earlier: list[list[IndexEntry]] = [[] for _ in specs]
        for index, spec in enumerate(specs):
            if spec in files:
                sides.append(self._side(spec, files[spec], 0))
                continue
            alike = [entry for entry in choices[spec] if kind is None or kind in _kinds(entry)]
            name, back = steps_back(spec)
            # `tuned tuned` means its last two runs: a record against itself says nothing.
            back = back or min(specs[index + 1 :].count(spec), len(alike) - 1)
            entry = _step_back(alike, name, back, "comparable record")
            sides.append(self._side(name, self.store.load(entry), back))
            earlier[index] = [each for each in alike[: -1 - back] if _joins(each, entry)]
        self._join(sides, earlier)
        _tell_apart(sides, specs)
        return sides

    def _join(self, sides: list[Side], earlier: Sequence[list[IndexEntry]]) -> None:
        """Give each side the shapes that it lacks from earlier records of the same bytes.

        Wanted are those that any side was last timed on, and those that all were at some time.
        """
        latest = [{shape_key(case.args) for case in side.record.scored_cases} for side in sides]
        ever = [
            own.union(*(entry.shapes for entry in entries))
            for own, entries in zip(latest, earlier, strict=True)
        ]
        wanted = set.union(*latest) | set.intersection(*ever)
        sources = Counter(side.record.submission.sha256 for side in sides)
        for side, own, entries in zip(sides, latest, earlier, strict=True):
            record, missing = side.record, wanted - own
            if sources[record.submission.sha256] > 1:
                continue  # two runs of one file would borrow from each other
            for entry in reversed(entries):
                if missing.isdisjoint(entry.shapes):
                    continue
                older = self.store.load(entry)
                if record.timing == "estimated" and older.versions != record.versions:
                    continue
                judged = (case for case in older.scored_cases if case.passed is not None)
                if cases := [case for case in judged if shape_key(case.args) in missing]:
                    record.cases, record.batch = cases + record.cases, None
                    side.joined += 1
                    missing -= {shape_key(case.args) for case in cases}

    def _side(self, spec: str, record: Record, back: int) -> Side:
        source = record.submission
        if back:  # asked for because it is old
            return Side(f"{source.name}~{back}", record)
        if _is_submission_file(spec):
            return Side(source.name, record, self._file(spec))
        return Side(source.name, record, self.root / source.path if source.path else None)

    def _timed(self, spec: str, timing: str | None) -> list[IndexEntry]:
        name, _ = steps_back(spec)
        entries = self.matching(name)
        timed = [each for each in entries if each.timed_phases and timing in (None, each.timing)]
        if not timed:
            what = f"{timing} times" if timing else "times" if entries else "record"
            command = {
                "leaderboard": f"submit {shlex.quote(name)} --mode benchmark",
                "measured": f"bench {shlex.quote(name)} --backend gpu",
            }.get(timing or "", f"bench {shlex.quote(name)}")
            raise UsageError(f"{name} has no {what} yet; `hipsmith {command}` makes a record")
        return timed

    def _file(self, spec: str) -> Path:
        """The submission that `bench` would run for this path: a recipe's is its rendered file."""
        given = Path(spec)
        places = (given, self.root / "submissions" / given)
        path = next((place for place in places if os.path.isfile(place)), given)
        return path if spec.lower().endswith(".py") else path.with_suffix(".py")

    def _of_file(self, path: Path) -> list[IndexEntry]:
        """Records of these very bytes under any name; failing that, of this path as it once was."""
        place, digest = path.resolve(), file_hash(path)
        spellings = {str(place)}
        if place.is_relative_to(self.root):
            spellings.add(place.relative_to(self.root).as_posix())
        here = [entry for entry in self.entries if entry.path in spellings]
        same = [entry for entry in self.entries if digest and entry.sha256 == digest]
        return here if not same or any(entry.sha256 == digest for entry in here[-1:]) else same


def _step_back(entries: list[IndexEntry], name: str, back: int, what: str) -> IndexEntry:
    if not entries:
        raise UsageError(f"there is no {what} of {name}; `hipsmith results` lists them")
    if back >= len(entries):
        count = f"{len(entries)} {what}{'s' if len(entries) > 1 else ''}"
        raise UsageError(f"{name} has only {count}, so there is no {name}~{back}")
    return entries[-1 - back]


def _joins(older: IndexEntry, entry: IndexEntry) -> bool:
    traits = operator.attrgetter("sha256", "timing", "device", "leaderboard", "phase")
    return entry.sha256 is not None and traits(older) == traits(entry)


def _kinds(entry: IndexEntry) -> list[Kind]:
    return [(entry.timing, entry.device, phase) for phase in entry.timed_phases]


def _newest_shared_kind(choices: list[list[IndexEntry]]) -> Kind | None:
    dates = [
        {kind: each.created for each in entries for kind in _kinds(each)} for entries in choices
    ]
    shared = [kind for kind in dates[0] if all(kind in each for each in dates)]
    return max(shared, key=lambda kind: max(each[kind] for each in dates), default=None)


def _tell_apart(sides: list[Side], specs: Sequence[str]) -> None:
    """Where labels are alike, try the path as it was given, then the id, then the place."""
    choices: tuple[Sequence[str | None], ...] = (
        [spec if _is_submission_file(spec) else None for spec in specs],
        [side.record.id and f"{side.label} {side.record.id[:SHORT_ID]}" for side in sides],
        [f"{side.label} #{place}" for place, side in enumerate(sides, start=1)],
    )
    for labels in choices:
        uses = Counter(side.label for side in sides)
        for side, label in zip(sides, labels, strict=True):
            if label and uses[side.label] > 1 and labels.count(label) == 1:
                side.label = label
