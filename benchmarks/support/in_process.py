"""Runs submissions on the emulator inside the benchmark's process, to see each launch."""

import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from hipsmith.emulator import Execution, Launch
from hipsmith.results import CaseArgs
from hipsmith.run.backends.emu.backend import EmuBackend
from hipsmith.run.backends.interface import Call
from hipsmith.run.options import Options
from hipsmith.run.worker.task import Task
from hipsmith.workspace import Workspace

ROOT = Path(__file__).resolve().parents[2]
ENTRIES = ROOT.parent / "shared" / "entries"  # two real leaderboard entries, where available


@dataclass
class Launched:
    launch: Launch
    execution: Execution
    seconds: float  # of CPU time, over all threads


@dataclass
class Outcome:
    call: Call
    right: bool
    launches: list[Launched]

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.launches)

    @property
    def instructions(self) -> int:
        return sum(each.execution.instructions for each in self.launches)


class Bench:
    def __init__(self, options: Options, root: Path = ROOT) -> None:
        self.workspace = Workspace.find(root)
        self.backend = EmuBackend(self.workspace, options)
        self.task = Task(self.workspace, self.backend.task)
        self._fixtures = {}

    def run(self, case: CaseArgs, *, sanitize: bool, timed: bool = False) -> Outcome:
        """Call the submission that `backend` loaded last."""
        launches, real = [], Launch.run

        def watched(launch: Launch, *args, **options) -> Execution:
            started = time.process_time()
            execution = real(launch, *args, **options)
            launches.append(Launched(launch, execution, time.process_time() - started))
            return execution

        if (key := repr(case)) not in self._fixtures:
            self._fixtures[key] = self.task.fixture(case)
        fixture = self._fixtures[key]
        with mock.patch.object(Launch, "run", watched):
            call = self.backend.call(fixture.clones(), sanitize=sanitize, timed=timed)
        right = call.completed and self.task.check(fixture, call.output)[0]
        return Outcome(call, right, launches)
