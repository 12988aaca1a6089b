"""Calls that give no verdict: those that trace a wrong element, and the debugger's."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hipsmith.debugger.debugger import Debugger
from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.emulator import Fault, Instruction, Kernel, Observer
from hipsmith.host.build.places import Place, is_library
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.session import Host
from hipsmith.results.record import Finding
from hipsmith.run.backends.interface import definition_line


@dataclass
class Reruns:
    host: Host
    root: Path
    submission: Path
    custom_kernel: Callable[[Any], Any]
    time_limit: float

    def observe(self, data: Any, observers: Sequence[Observer]) -> Any:
        invocation = Invocation(self.submission, self.time_limit, observers)
        with _silenced(), contextlib.suppress(Exception, SystemExit):
            output = self.host.run(invocation, functools.partial(self.custom_kernel, data))
            return None if invocation.stopped else output
        return None

    def finding(self, fault: Fault) -> Finding:
        return self.host.device.finding(fault, Place(str(self.submission), definition_line()))

    def debug(self, data: Any, probe: Probe) -> Snapshot | str:
        debugger = Debugger(probe, self.submission, self._lines_of)
        invocation = Invocation(self.submission, self.time_limit, [debugger.observer])
        self.host.run(invocation, functools.partial(self.custom_kernel, data))
        return debugger.snapshot(invocation.kernels)

    def _lines_of(self, kernel: Kernel, instruction: Instruction) -> set[tuple[str, int]]:
        module = self.host.device.module_of(kernel)
        frames = [each for each in instruction.frames if each[1] > 0 and not is_library(each[0])]
        if module.sources is None or not frames:
            return set()
        places = [module.place(instruction), *(module.sources.place(*each) for each in frames)]
        return {(str(self.root / p.file), p.line) for p in places if p and p.line}


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """What a submission prints has been shown once already."""
    streams = sys.stdout, sys.stderr
    kept = [os.dup(each.fileno()) for each in streams]
    with Path(os.devnull).open("w") as nowhere:
        for each in streams:
            each.flush()
            os.dup2(nowhere.fileno(), each.fileno())
    try:
        yield
    finally:
        for each, descriptor in zip(streams, kept, strict=True):
            each.flush()
            os.dup2(descriptor, each.fileno())
            os.close(descriptor)
