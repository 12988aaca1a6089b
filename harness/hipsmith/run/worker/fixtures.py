"""Where a worker gets its fixtures: from the store if it can, and else from the task."""

import contextlib
import functools
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from hipsmith.results import CaseArgs, shape_of
from hipsmith.run.backends.interface import Backend
from hipsmith.run.capabilities import Capabilities
from hipsmith.run.messages import Step
from hipsmith.run.worker.fixture import LARGE, Fixture, save
from hipsmith.run.worker.store import INPUTS, UNSAVABLE, FixtureStore, mapped
from hipsmith.run.worker.task import Task
from hipsmith.tensors import clone
from hipsmith.workspace import Workspace


class Fixtures:
    """Imports the task. `wanted` are the cases and rounds that may be asked for, in order."""

    def __init__(
        self,
        workspace: Workspace,
        backend: Backend,
        capabilities: Capabilities,
        wanted: Sequence[tuple[CaseArgs, int]],
        announce: Callable[[Step], None],
    ) -> None:
        announce(Step("importing the task"))
        import_task = functools.partial(Task, workspace, backend.task)
        self._store: FixtureStore | None = None
        if capabilities.emulates:  # a GPU makes its references in no time
            self._store = FixtureStore(workspace, backend.patches, import_task, wanted)
        self.task = self._store.task if self._store else import_task()
        self._announce = announce
        self._latest: tuple[CaseArgs, int, Fixture] | None = None

    def get(self, args: CaseArgs, round: int = 0) -> Fixture:
        if self._latest is None or self._latest[:2] != (args, round):
            self._latest = None  # its memory goes first
            self._latest = args, round, self._fetch(args, round)
        return self._latest[2]

    def prepare(self, args: CaseArgs, round: int) -> Fixture | None:
        """From the store, which makes it now if it can keep it."""
        step = Step(f"making the inputs of {shape_of(args)}, once", is_long=True)
        on_wait = functools.partial(self._announce, step)
        return self._store.get(args, round, on_wait) if self._store else None

    def retake_notes(self) -> bool:
        """Give up the store if the check refuses even the reference's output for the latest case.

        It then lacks something that `generate_input` leaves where the store does not look.
        """
        assert self._latest is not None
        args, round, fixture = self._latest
        is_stored = self._store is not None and fixture.files and fixture.expected is not None
        if not is_stored or self.task.check(fixture, clone(fixture.expected))[0]:
            return False
        self._store = None
        self.task.fixture(args, round)
        return True

    def _fetch(self, args: CaseArgs, round: int) -> Fixture:
        making = f"making the inputs of {shape_of(args)}"
        self._announce(Step(making))
        if fixture := self.prepare(args, round):
            return fixture
        fixture = self.task.fixture(args, round)
        if self._store is None or self._store.has_notes() or fixture.size < LARGE:
            return fixture
        self._announce(Step(f"{making}, which cannot be kept for the next run", is_long=True))
        return _on_disk(fixture)


def _on_disk(fixture: Fixture) -> Fixture:
    """So that its copies take no memory."""
    folder = Path(tempfile.mkdtemp())
    with contextlib.suppress(OSError, *UNSAVABLE):
        save(fixture, folder / INPUTS)
        fixture = mapped(folder)
    weakref.finalize(fixture, shutil.rmtree, folder, ignore_errors=True)
    return fixture
