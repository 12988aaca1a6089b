"""Fixtures in the cache. A process of their own makes those that it lacks.

That process is forked before the submission is imported, so nothing that a submission does to
torch can reach the cache.
"""

import contextlib
import functools
import json
import os
import pickle
import sys
import time
from collections.abc import Callable, Collection, Sequence
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import torch

from hipsmith import __version__
from hipsmith.errors import HipsmithError
from hipsmith.host.sandbox.patches import Patches
from hipsmith.results import CaseArgs, shape_of
from hipsmith.run.forking import fork
from hipsmith.run.worker.fixture import Fixture, load, save
from hipsmith.run.worker.purity import Purity
from hipsmith.run.worker.state import digest_of
from hipsmith.run.worker.task import Task
from hipsmith.target import GIB
from hipsmith.toolchain.cache import cache_limit, cached, content_key, entry_of, is_cached
from hipsmith.workspace import Workspace

FORMAT = "3"
LARGEST_SHARE = 1 / 2  # of the cache's limit, for one fixture
INPUTS, EXPECTED, VARIABLES = "inputs.pickle", "expected.pickle", "variables.json"
UNSAVABLE = (pickle.PicklingError, AttributeError, TypeError)


class FixtureStore:
    """Imports the task, to see what its results depend on. `wanted` are cases with their rounds."""

    def __init__(
        self,
        workspace: Workspace,
        patches: Patches,
        import_task: Callable[[], Task],
        wanted: Sequence[tuple[CaseArgs, int]],
    ) -> None:
        self._workspace, self._purity = workspace, Purity(workspace.root, patches)
        self._maker: Connection | None = None
        self._whole: set[str] = set()  # keys whose entries have been checked
        self._is_making = False  # the first missing one, while the submission compiles
        threads, started = torch.get_num_threads(), time.time()
        torch.set_num_threads(1)  # torch's threads would not survive the fork
        with self._purity.watching():
            self.task = import_task()
        self._modules = self._purity.modules()
        self._initial_state = self._state()
        self._environment = dict(os.environ)
        self._key = self._task_key(started)
        missing = [each for each in wanted if self._may_keep(each[0]) and not self._find(*each)[1]]
        if missing:
            self._maker, theirs = Pipe()
            with theirs:
                fork(functools.partial(self._serve, theirs, threads))
            self._is_making = missing[0] == wanted[0]
            if self._is_making:
                self._maker.send(missing[0])
        torch.set_num_threads(threads)

    def has_notes(self) -> bool:
        """Whether the task has changed its globals. Its check may then need the latest case's."""
        self._purity.is_broken |= (changed := self._state() != self._initial_state)
        return changed

    def get(self, args: CaseArgs, round: int, on_wait: Callable[[], None]) -> Fixture | None:
        """None if it is not to be had from here. Making it then shows why, if it was an error."""
        if not self._may_keep(args):
            return None
        with contextlib.suppress(EOFError, OSError, RuntimeError, pickle.UnpicklingError):
            if self._maker and self._is_making:
                on_wait()
                self._maker.recv()
                self._is_making = False
            folder = self._find(args, round)[1]
            if self._maker and not folder:
                on_wait()
                self._maker.send((args, round))
                self._maker.recv()
                folder = self._find(args, round)[1]
            if folder and (folder / EXPECTED).exists():
                fixture = mapped(folder)
                fixture.expected = load(folder / EXPECTED)[0]
                return fixture
        return None

    def _may_keep(self, args: CaseArgs) -> bool:
        """A case that is known to be too large is not made only to find that out."""
        needs = self._workspace.memory_gib.get(shape_of(args), 0) * GIB
        return not self._purity.is_broken and needs <= cache_limit()

    def _state(self) -> bytes:
        return digest_of(self._modules, with_memos=False)

    def _task_key(self, imported: float) -> str:
        texts = []
        for module in sorted(self._modules, key=lambda each: each.__name__):
            file = Path(str(module.__file__))
            texts += [module.__name__.encode(), file.read_bytes()]
            self._purity.is_broken |= file.stat().st_ctime > imported  # so not the text that ran
        workspace = self._workspace
        settings = workspace.seed, workspace.gpu, workspace.evaluator.seed_step
        software = FORMAT, __version__, sys.version, torch.__version__, _installed_packages()
        return content_key(repr((software, settings, self._values(self._purity.variables))), *texts)

    def _values(self, variables: Collection[str]) -> dict[str, str | None]:
        return {name: self._environment.get(name) for name in sorted(variables)}

    def _find(self, args: CaseArgs, round: int) -> tuple[str, Path | None]:
        """A key and its entry. One made with other variables leads to the next key."""
        key = content_key(self._key, repr(sorted(args.items())), str(round))
        while key in self._whole or is_cached("fixture", key):
            self._whole.add(key)
            read = json.loads((entry_of("fixture", key) / VARIABLES).read_bytes())
            if read == self._values(read):
                return key, entry_of("fixture", key)
            key = content_key(key, repr(self._values(read)))
        return key, None

    def _serve(self, requests: Connection, threads: int) -> None:
        torch.set_num_threads(threads)
        with contextlib.suppress(EOFError, ConnectionError):
            while request := requests.recv():
                # The worker meets such an error again.
                with contextlib.suppress(HipsmithError, MemoryError, OSError):
                    key, _ = self._find(*request)
                    cached("fixture", key, functools.partial(self._make, *request))
                requests.send("done")

    def _make(self, args: CaseArgs, round: int, folder: Path) -> None:
        """An entry without tensors says that this fixture cannot be kept."""
        try:
            with self._purity.watching():
                fixture = self.task.fixture(args, round)
            if fixture.size > cache_limit() * LARGEST_SHARE:
                raise MemoryError("the cache has no room for it today")
            if self._is_pure():
                save(fixture, folder / INPUTS)
                fixture = mapped(folder)  # which frees the memory that the task took
                with self._purity.watching():
                    expected = self.task.expected(fixture)
                if self._is_pure():
                    save(expected, folder / EXPECTED)
        except UNSAVABLE:
            (folder / EXPECTED).unlink(missing_ok=True)
        if not (folder / EXPECTED).exists():
            for file in list(folder.iterdir()):
                file.unlink()
        (folder / VARIABLES).write_text(json.dumps(self._values(self._purity.variables)))

    def _is_pure(self) -> bool:
        return not (self.has_notes() or self._purity.is_broken)


def mapped(folder: Path) -> Fixture:
    saved, files = load(folder / INPUTS)
    return Fixture(saved.args, saved.inputs, None, saved.on_gpu, files)


def _installed_packages() -> list[str]:
    """With their versions. The folders' names give them far sooner than importlib.metadata."""
    return sorted(each.name for folder in sys.path for each in Path(folder).glob("*.dist-info"))
