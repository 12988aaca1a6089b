"""The process between a session and its worker, which sees to it that nothing is left behind.

A worker that spins in native code cannot notice that its session was killed, and a compiler that it
started would outlive it. The guardian runs no foreign code: it only waits for the worker to end or
for the session's pipe to close, which the kernel does however the session died.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile

import psutil

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
LIFELINE = 0  # standard input, to which the session never writes
SIGNAL_BASE = 128


def main(channel: int, trace: int) -> int:
    """Run the worker, and return its exit status as a shell would give it."""
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))  # orphans come here, even daemons
    try:
        scratch = tempfile.mkdtemp(prefix="hipsmith-")
    except OSError as error:
        sys.exit(f"no temporary folder can be made: {error}")
    worker = os.fork()
    if worker == 0:
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        os.dup2(os.open(os.devnull, os.O_RDONLY), LIFELINE)
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        from hipsmith.run.worker import serve

        serve(channel, trace)
        os._exit(0)

    os.close(channel)
    try:
        return _watch(worker)
    finally:
        _kill_descendants()
        shutil.rmtree(scratch, ignore_errors=True)


def _watch(worker: int) -> int:
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(SIGNAL_BASE + signal.SIGTERM))
    signal.signal(signal.SIGUSR1, lambda *_: os.kill(worker, signal.SIGUSR1))
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == worker:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else SIGNAL_BASE - code
        if not ended:
            if LIFELINE in select.select([LIFELINE, woken], [], [])[0]:
                return 0
            os.read(woken, 4096)


def _kill_descendants() -> None:
    # Each round's orphans are adopted, and found in the next.
    while children := psutil.Process().children():
        for child in children:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(child.pid, signal.SIGKILL)
                os.waitpid(child.pid, 0)


if __name__ == "__main__":
    os._exit(main(*map(int, sys.argv[1:])))
