"""The process between a session and its fork server, which sees to it that nothing is left behind.

A worker that spins in native code cannot notice that its session was killed, and a compiler that it
started would outlive it. The guardian runs no foreign code: it only waits for the fork server to
end or for the session's pipe to close, which the kernel does however the session died.
"""

import contextlib
import os
import select
import shutil
import signal
import sys
import tempfile
from multiprocessing.connection import Connection

from hipsmith.errors import HipsmithError
from hipsmith.run.forking import SIGNAL_BASE, adopt_orphans, exit_status, fork, kill_descendants
from hipsmith.toolchain.cache import scratch_folder

LIFELINE = 0  # standard input, to which the session never writes


def main(control: int, trace: int, upcoming: int) -> int:
    """Run the fork server and the builder, and return the fork server's exit status."""
    adopt_orphans()
    scratch = _make_scratch()
    os.environ["TMPDIR"] = tempfile.tempdir = scratch

    def serve() -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), LIFELINE)
        os.close(upcoming)
        from hipsmith.run.process import fork_server

        fork_server.serve(control, trace)

    server = fork(serve)
    os.close(control)
    fork(lambda: _build_ahead(Connection(upcoming)))
    os.close(upcoming)
    try:
        return _watch(server)
    finally:
        kill_descendants()
        shutil.rmtree(scratch, ignore_errors=True)


def _build_ahead(upcoming: Connection) -> None:
    with contextlib.suppress(EOFError, ConnectionError):
        while request := upcoming.recv():
            from hipsmith.run.process.prebuild import prebuild

            if not upcoming.poll():  # else the session has moved on
                prebuild(request)


def _make_scratch() -> str:
    """In the cache if possible, whose pruning removes it if even the guardian is killed."""
    with contextlib.suppress(HipsmithError):
        return str(scratch_folder())
    try:
        return tempfile.mkdtemp(prefix="hipsmith-")
    except OSError as error:
        sys.exit(f"no temporary folder can be made: {error}")


def _watch(server: int) -> int:
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda number, _: sys.exit(SIGNAL_BASE + number))
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == server:
            return exit_status(status)
        if not ended:
            if LIFELINE in select.select([LIFELINE, woken], [], [])[0]:
                return 0
            os.read(woken, 4096)


if __name__ == "__main__":
    os._exit(main(*map(int, sys.argv[1:])))
