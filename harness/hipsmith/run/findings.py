"""The collector of a run's findings, which folds the repeats of a fault into one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hipsmith.results import Finding


class Findings:
    def __init__(self, root: Path, *, strict: bool = False) -> None:
        self._root, self._strict = root, strict
        self._found: dict[tuple[object, ...], Finding] = {}

    def __iter__(self) -> Iterator[Finding]:
        """An error hides the warning at its place, as when the value of an over-read is used."""
        for finding in self._found.values():
            if finding.severity == "error" or _identity(finding.as_error()) not in self._found:
                yield finding

    @property
    def errors(self) -> str:
        """Their kinds, for a message."""
        return ", ".join(sorted({each.kind for each in self if each.severity == "error"}))

    def add(self, findings: Iterable[Finding]) -> None:
        """A kernel's fault that is known already adds to its count."""
        for finding in map(self._completed, findings):
            known = self._found.get(identity := _identity(finding))
            if known is None:
                self._found[identity] = finding
            elif finding.workgroup is not None:
                self._found[identity] = replace(known, count=known.count + finding.count)

    def add_new(self, findings: Iterable[Finding], note: str = "") -> None:
        """For a case's later calls, which meet the first one's faults again."""
        known = set(map(_place, self._found.values()))
        new = (each for each in map(self._completed, findings) if _place(each) not in known)
        self.add(replace(each, message=each.message + note) for each in new)

    def forbids(self, finding: Finding) -> bool:
        """A warning about this machine is no fault of the file's, however strict the run."""
        return self._strict and finding.kind != "environment"

    def _completed(self, finding: Finding) -> Finding:
        if finding.file:  # a rendered file names its templates from the workspace's root
            finding = replace(finding, file=str(self._root / finding.file))
        return finding.as_error() if self.forbids(finding) else finding


def _place(finding: Finding) -> tuple[object, ...]:
    return finding.kind, finding.severity, finding.file, finding.line


def _identity(finding: Finding) -> tuple[object, ...]:
    """What makes two findings one. A kernel's fault has other addresses in every case."""
    return *_place(finding), finding.message if finding.workgroup is None else None
