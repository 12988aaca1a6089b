"""The process between a session and its fork server, which sees to it that nothing is left behind.

A worker that spins in native code cannot notice that its session was killed, and a compiler that it
started would outlive it. The guardian runs no foreign code: it only waits for the fork server to
end or for the session's pipe to close, which the kernel does however the session died.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection

import psutil

from hipsmith.errors import HipsmithError
from hipsmith.toolchain.cache import scratch_folder

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
LIFELINE = 0  # standard input, to which the session never writes
SIGNAL_BASE = 128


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


def adopt_orphans() -> None:
    """Descendants that lose their parent become this process's children, even daemons."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def fork(work: Callable[[], object]) -> int:
    """Do `work` in a copy of this process, which ends with it or with this one. Return its id."""
    if process := os.fork():
        return process
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def exit_status(wait_status: int) -> int:
    """As a shell would give it."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else SIGNAL_BASE - code


def kill_descendants() -> None:
    # Each round's orphans are adopted, and found in the next.
    while children := psutil.Process().children():
        for child in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGKILL)
        for child in children:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(child.pid, 0)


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
