"""Child processes that cannot outlive their parent."""

import contextlib
import ctypes
import os
import signal
import traceback
from collections.abc import Callable

import psutil

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
SIGNAL_BASE = 128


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
