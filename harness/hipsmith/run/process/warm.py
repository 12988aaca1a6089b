"""Fork servers that outlive their session, so that the next one need not import torch again."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator

from hipsmith.run.messages import Start
from hipsmith.run.process.workers import ForkServer
from hipsmith.workspace.layout import task_modules

# The options that a back end reads when it is made. All others may differ from worker to worker.
_FIXED = ("backend", "clang", "threads", "schedule_seed", "constants", "flush_gib")
_VARIABLES = ("HIPSMITH_", "TRITON_")


@dataclasses.dataclass
class _Pool:
    idle: list[ForkServer] = dataclasses.field(default_factory=list)
    made_for: dict[ForkServer, object] = dataclasses.field(default_factory=dict)


_pools: list[_Pool] = []


@contextlib.contextmanager
def keep_warm() -> Iterator[None]:
    """Within this, sessions that follow one another share their servers."""
    _pools.append(_Pool())
    try:
        yield
    finally:
        for server in _pools.pop().made_for:
            server.close()


def acquire(start: Start, log: Callable[[str], None]) -> ForkServer:
    if not _pools:
        return ForkServer(start, log)
    pool, needs = _pools[-1], _needs(start)
    for server in [each for each in pool.idle if each.backend == start.options.backend]:
        pool.idle.remove(server)
        if server.is_alive and pool.made_for[server] == needs:
            server.hand_over(start, log)
            return server
        del pool.made_for[server]
        server.close()
    pool.made_for[server := ForkServer(start, log)] = needs
    return server


def release(server: ForkServer) -> None:
    if _pools and server in _pools[-1].made_for and server.is_alive:
        server.end_worker()
        _pools[-1].idle.append(server)
    else:
        server.close()


def _needs(start: Start) -> object:
    """All that a server may have read before its first worker."""
    from hipsmith.timing.calibration import calibration_path  # which imports numpy

    root = start.workspace.root
    files = [calibration_path(root), *task_modules(root)]
    contents = {path: path.read_bytes() for path in files if path.is_file()}
    options = [getattr(start.options, name) for name in _FIXED]
    variables = {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}
    return start.workspace, options, contents, variables
