"""From a probe to a snapshot, or to the reason why there is none."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hipsmith.debugger.breakpoints import Breakpoints, Visit, library
from hipsmith.debugger.formats import shown
from hipsmith.debugger.snapshot import Lds, Probe, Snapshot
from hipsmith.emulator import Instruction, Kernel

Line = tuple[str, int]  # an absolute path, and a line in that file
LinesOf = Callable[[Kernel, Instruction], set[Line]]  # with each call that it is inlined into

NEAREST = 4  # lines that an error suggests


class Debugger:
    """Give `observer` to one call of the submission, and then ask for the `snapshot`."""

    def __init__(self, probe: Probe, submission: Path, lines_of: LinesOf) -> None:
        library()  # now, so that compiling it takes none of the call's time
        self._probe, self._lines_of = probe, lines_of
        self._file = probe.file or str(submission)
        self._lines: set[Line] = set()  # that have any instruction
        self._is_named = functools.cache(self._names)
        self.observer = Breakpoints(probe, self._at_line)

    def snapshot(self, kernels: list[str]) -> Snapshot | str:
        """Or why there is none. `kernels` names the launches."""
        probe = self._probe
        visit = next((each for each in self.observer.visits if each.stops), None)
        if visit is None:
            return self._why_not()
        launch = visit.launch
        if probe.lds and probe.lds[0] >= max(launch.lds_bytes, 1):
            return f"the kernel has only {launch.lds_bytes:,} bytes of LDS"
        fnuz = launch.kernel.target.fp8 == "fnuz"
        return Snapshot(
            file=min(file for file, line in self._lines if self._is_wanted(file, line)),
            line=probe.line,
            kernel=kernels[visit.number],
            launch=visit.number,
            workgroup=launch.workgroup_at(visit.settings.workgroup),
            wave=visit.settings.wave,
            pass_number=probe.pass_number,
            passes=visit.passes,
            instructions=[each.describe(probe.format, fnuz=fnuz) for each in visit.stops],
            omitted=visit.omitted,
            lds=self._lds(visit, fnuz=fnuz),
        )

    def _at_line(self, kernel: Kernel) -> list[Instruction]:
        lines = {each: self._lines_of(kernel, each) for each in kernel.instructions}
        self._lines.update(*lines.values())
        return [each for each in lines if any(self._is_wanted(*line) for line in lines[each])]

    def _is_wanted(self, file: str, line: int) -> bool:
        return line == self._probe.line and self._is_named(file)

    def _names(self, file: str) -> bool:
        given = Path(self._file)
        if given.is_absolute():
            return Path(file).resolve() == given.resolve()
        return Path(file).parts[-len(given.parts) :] == given.parts

    def _lds(self, visit: Visit, *, fnuz: bool) -> Lds | None:
        if self._probe.lds is None:
            return None
        start, stop = self._probe.lds
        part = visit.lds[start:stop]
        words = np.frombuffer(part[: len(part) // 4 * 4], np.uint32)[None]
        kind = self._probe.format or "hex"
        values = shown(words, kind, fnuz=fnuz)[0] if words.size else []
        return Lds(len(visit.lds), start, kind, values, words.nbytes)

    def _why_not(self) -> str:
        probe, visits = self._probe, self.observer.visits
        place = f"{Path(self._file).name}:{probe.line}"
        if len(visits) <= (probe.launch or 0):
            return f"the call launches {len(visits)} kernel{'' if len(visits) == 1 else 's'}"
        lines = {line for file, line in self._lines if self._is_named(file)}
        if not lines:
            files = ", ".join(sorted({Path(file).name for file, _ in self._lines}))
            found = f"their instructions come from {files}" if files else "they have no line tables"
            return f"no kernel of this case has code from {self._file}; {found}"
        if probe.line not in lines:
            nearest = sorted(sorted(lines, key=lambda line: abs(line - probe.line))[:NEAREST])
            listed = ", ".join(map(str, nearest))
            return f"no instruction comes from {place}; the nearest lines that have any: {listed}"
        marked = [each for each in visits if each.marked]
        if not marked:
            return f"no instruction of {place} holds {probe.match!r}"
        if passes := max(each.passes for each in marked):
            return f"that wave's passes over {place} are numbered 0 to {passes - 1}"
        launch = marked[0].launch
        which = "no wave" if probe.wave is None and probe.workgroup is None else "no such wave"
        return (
            f"{which} executes {place}; "
            f"its launch has a grid of {launch.grid}, with waves 0 to {launch.waves - 1}"
        )
