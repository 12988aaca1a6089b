"""The process that imports torch once, and forks a fresh worker for each submission.

It runs no code of a task or a submission, computes nothing and never touches a GPU, because
neither torch's threads nor a GPU's context survive a fork.
"""

import contextlib
import faulthandler
import functools
import gc
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any

from hipsmith import __version__
from hipsmith.errors import CannotJudgeError, HipsmithError, UsageError
from hipsmith.run.backends.interface import Backend, Machine
from hipsmith.run.capabilities import BACKENDS
from hipsmith.run.forking import adopt_orphans, exit_status, fork, kill_descendants
from hipsmith.run.messages import Fork, Start
from hipsmith.run.options import Options


def serve(control_fd: int, trace_fd: int) -> None:
    """Fork workers, one at a time, until the session closes the control channel."""
    for descriptor in (control_fd, trace_fd):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(trace_fd)
    faulthandler.register(signal.SIGUSR1, trace_fd)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # an exception would pass for the submission's
    adopt_orphans()
    control = Connection(control_fd)
    _reporting_errors(control, functools.partial(_serve, control))


def _serve(control: Connection) -> None:
    start: Start = control.recv()
    capabilities = BACKENDS[start.options.backend]
    gc.disable()  # imports make no garbage, and looking for it takes a fifth of their time
    if not capabilities.uses_gpu:  # its tensors belong on the CPU, whatever else there is
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")
    # Idle threads of torch spin by default, which takes cores from the compiler and the emulator.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    make_judge = _import("hipsmith.run.worker.judge:Judge")

    @functools.cache
    def backend() -> Backend:
        make = _import(f"hipsmith.run.backends.{capabilities.implementation}")
        made: Backend = make(start.workspace, start.options)
        return made

    def describe() -> None:
        control.send(_with_versions(backend().machine()))

    def work(channel: Connection, options: Options) -> None:
        judge = make_judge(start.workspace, options, backend(), channel.send)
        while True:
            channel.send(judge.answer(channel.recv()))

    # Even importing a GPU's back end starts the driver, so that is left to children.
    if not capabilities.uses_gpu:
        describe()
    elif os.waitpid(fork(functools.partial(_reporting_errors, control, describe)), 0)[1]:
        raise CannotJudgeError("the worker crashed while looking for a GPU")
    else:
        _import("setuptools")  # most of what each worker would wait for, on its way to load_inline
    while True:
        request: Fork = control.recv()
        with Connection(recv_handle(control)) as channel:
            if not capabilities.uses_gpu:
                backend().preload(request.source)
            gc.freeze()  # else a worker's collections would copy every page of torch's objects
            _run_worker(control, channel, functools.partial(work, channel, request.options))


def _import(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except ImportError as error:
        raise CannotJudgeError(f"the worker needs a Python module: {error}") from error


def _with_versions(machine: Machine) -> Machine:
    torch = str(sys.modules["torch"].__version__)
    machine.versions.update(hipsmith=__version__, python=sys.version.split()[0], torch=torch)
    return machine


def _run_worker(control: Connection, channel: Connection, work: Callable[[], None]) -> None:
    """Send the session a new worker's id and, once nothing is left of it, its exit status."""

    def answer_requests() -> None:
        control.close()
        os.setpgid(0, 0)  # so that one signal ends its children, however fast they multiply
        os.register_at_fork(after_in_child=channel.close)  # else they would hide its crash
        gc.enable()
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        work()

    Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)  # if the cache pruned it
    scratch = tempfile.mkdtemp()
    worker = fork(functools.partial(_reporting_errors, channel, answer_requests))
    channel.close()
    control.send(worker)
    while (ended := os.wait())[0] != worker:
        pass
    with contextlib.suppress(ProcessLookupError):
        os.killpg(worker, signal.SIGKILL)
    kill_descendants()
    shutil.rmtree(scratch, ignore_errors=True)
    control.send(exit_status(ended[1]))


def _reporting_errors(channel: Connection, work: Callable[[], object]) -> None:
    with contextlib.suppress(EOFError, ConnectionError):  # the session has gone
        try:
            work()
        except HipsmithError as error:
            # As one of the plain kinds, which the session can unpickle without importing any more.
            kind = UsageError if isinstance(error, UsageError) else CannotJudgeError
            channel.send(kind(error.message, file=error.file, line=error.line))
        except OSError as error:  # such as a cache on a full disk
            channel.send(CannotJudgeError(f"the worker cannot start: {error}"))
