"""Fixtures in the cache, by the content of the task. A process of their own makes those it lacks.

That process is forked before the submission is imported, so nothing that a submission does to
torch can reach the cache, and it works while the submission compiles.
"""

import contextlib
import functools
import os
import pickle
import re
import sys
from collections.abc import Callable, Sequence
from importlib.util import source_from_cache
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

import torch

from hipsmith import __version__
from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host.sandbox.server_folder import is_installed
from hipsmith.results import shape_of
from hipsmith.run.messages import Draw
from hipsmith.run.process.guardian import fork
from hipsmith.run.worker.fixture import INDEX, Fixture
from hipsmith.run.worker.problem import Problem
from hipsmith.target import GIB
from hipsmith.tensors import tensors_in
from hipsmith.toolchain.cache import cache_limit, cached, content_key, entry_of, is_cached
from hipsmith.workspace import Workspace
from hipsmith.workspace.layout import task_texts

FORMAT = "2"
LARGEST_SHARE = 1 / 4  # of the cache's limit, for one fixture


class FixtureCache:
    def __init__(
        self, workspace: Workspace, draws: Sequence[Draw], make_problem: Callable[[], Problem]
    ) -> None:
        # A case that is too large to keep would be made twice, and here beside another one.
        needs, limit = workspace.memory_gib, cache_limit() / GIB
        draws = [each for each in draws if needs.get(shape_of(each.args), 0) <= limit]
        maker = _Maker(workspace, make_problem)
        self._ready = [(draw, folder) for draw in draws if (folder := maker.find(draw))]
        self._waiting = [draw for draw in draws if all(draw != each for each, _ in self._ready)]
        if self._waiting:
            self._results, sender = Pipe(duplex=False)
            with sender:
                self._maker = fork(lambda: maker.serve(self._waiting, sender))

    def get(self, draw: Draw) -> Fixture | None:
        """None if it is not to be had from here. Making it then shows why, if it was an error."""
        with contextlib.suppress(EOFError, OSError, RuntimeError):
            while draw in self._waiting:
                self._ready.append((self._waiting.pop(0), self._results.recv()))
                if not self._waiting:
                    os.waitpid(self._maker, 0)
            folder = next((folder for each, folder in self._ready if each == draw), None)
            return Fixture.load(folder) if folder and (folder / INDEX).exists() else None
        return None


class _Maker:
    def __init__(self, workspace: Workspace, make_problem: Callable[[], Problem]) -> None:
        self._workspace, self._make_problem = workspace, make_problem
        self._problem: Problem | None = None
        self._texts = task_texts(workspace.root)
        self._task = self._task_key()
        self._can_keep = True

    def find(self, draw: Draw) -> Path | None:
        key = self._key(draw)
        return entry_of("fixture", key) if is_cached("fixture", key) else None

    def serve(self, draws: Sequence[Draw], results: Connection) -> None:
        with contextlib.suppress(HipsmithError, MemoryError):
            for draw in draws:
                make = functools.partial(self._make, draw)
                results.send(cached("fixture", self._key(draw), make))

    def _key(self, draw: Draw) -> str:
        return content_key(self._task, repr(sorted(draw.args.items())), str(draw.round))

    def _task_key(self) -> str:
        """The task's text, the environment variables that it names, and the software."""
        texts = self._texts.values()
        words = set(re.findall(rb"""["'](\w+)["']""", b"".join(texts)))
        variables = sorted(each for each in os.environb.items() if each[0] in words)
        workspace = self._workspace
        settings = (workspace.seed, workspace.gpu, variables, cache_limit())
        software = (__version__, sys.version, torch.__version__, _installed_packages())
        return content_key(FORMAT, repr(software), repr(settings), *texts)

    def _make(self, draw: Draw, folder: Path) -> None:
        """An entry that stays empty says that this fixture cannot be kept."""
        if self._problem is None:
            sys.addaudithook(self._audit)
            self._problem = self._make_problem()
        torch.manual_seed((self._workspace.seed or 42) + draw.round)
        state = self._problem.state()
        fixture = self._problem.fixture(draw.args, draw.round)
        size = sum(tensor.nbytes for tensor in tensors_in(fixture.inputs))
        if size > cache_limit() * LARGEST_SHARE or not self._can_keep:
            return
        self._problem.expected(fixture)
        # What the task has noted here for its check would be missing from the worker.
        self._can_keep &= self._problem.state() == state
        if any(path.read_bytes() != text for path, text in self._texts.items()):
            raise CannotJudgeError("the task was edited after its key was made")
        try:
            if self._can_keep:
                fixture.save(folder)
        except (pickle.PicklingError, AttributeError, TypeError):
            for file in folder.iterdir():
                file.unlink()

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The key knows nothing of a table or a package that the task reads."""
        if event == "open" and isinstance(arguments[0], str | Path):
            path = Path(arguments[0]).absolute()
            with contextlib.suppress(ValueError):
                path = Path(source_from_cache(path)) if path.suffix == ".pyc" else path
            if path not in self._texts and not is_installed(path) and path.is_file():
                self._can_keep = False


def _installed_packages() -> list[str]:
    """With their versions. The folders' names give them far sooner than importlib.metadata."""
    return sorted(each.name for folder in sys.path for each in Path(folder).glob("*.dist-info"))
