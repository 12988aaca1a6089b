"""Fork servers that sessions hand on to one another, so that torch is imported only once."""

import contextlib
import os
import threading
from collections.abc import Iterator

from hipsmith.run.messages import Start
from hipsmith.run.process.client import ForkServer, Listener
from hipsmith.run.process.ssh import Remote
from hipsmith.workspace.layout import task_modules

# The options that a back end reads when it is made. All others may differ from worker to worker.
_FIXED = ("clang", "threads", "schedule_seed", "constants", "flush_gib")
_VARIABLES = ("HIPSMITH_", "TRITON_")


class Pool:
    """Sessions in several threads may share one."""

    default: "Pool | None" = None  # for sessions that are given none

    def __init__(self) -> None:
        self._idle: list[ForkServer] = []
        self._made_for: dict[ForkServer, tuple[str, object]] = {}
        self._lock = threading.Lock()
        self._remotes: dict[str, Remote] = {}

    def acquire(self, start: Start, listener: Listener) -> ForkServer:
        backend, needs = start.options.backend, _needs(start)
        with self._lock:
            for server in [each for each in self._idle if self._made_for[each][0] == backend]:
                self._idle.remove(server)
                if server.is_alive and self._made_for[server][1] == needs:
                    server.hand_over(start, listener)
                    return server
                del self._made_for[server]
                server.close()
            self._made_for[server := ForkServer(start, listener)] = backend, needs
        return server

    def release(self, server: ForkServer) -> None:
        server.end_worker()
        with self._lock:
            self._idle.append(server)

    def remote(self, host: str) -> Remote:
        return self._remotes.setdefault(host, Remote(host))

    def close(self) -> None:
        while self._remotes:
            self._remotes.popitem()[1].close()
        self._idle.clear()
        while self._made_for:
            self._made_for.popitem()[0].close()


@contextlib.contextmanager
def keep_warm() -> Iterator[None]:
    """Within this, all sessions share one pool."""
    with contextlib.closing(Pool()) as Pool.default:
        try:
            yield
        finally:
            Pool.default = None


def _needs(start: Start) -> object:
    """All that a server may have read before its first worker."""
    from hipsmith.timing.calibration import calibration_path  # which imports numpy

    root = start.workspace.root
    files = [calibration_path(root), *task_modules(root)]
    contents = {path: path.read_bytes() for path in files if path.is_file()}
    options = [getattr(start.options, name) for name in _FIXED]
    variables = {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}
    return start.workspace, options, contents, variables
