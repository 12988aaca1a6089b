"""The process that imports torch once, and forks a fresh worker for each submission.

It runs no code of a task or a submission, computes nothing and never touches a GPU, because
neither torch's threads nor a GPU's context survive a fork.
"""

import contextlib
import faulthandler
import functools
import gc
import importlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import TYPE_CHECKING

from hipsmith import __version__
from hipsmith.errors import CannotJudgeError, HipsmithError, UsageError
from hipsmith.run.backends.interface import Backend, Machine
from hipsmith.run.messages import Fork, Start
from hipsmith.run.options import Options
from hipsmith.run.process import torch_import
from hipsmith.run.process.guardian import adopt_orphans, exit_status, fork, kill_descendants
from hipsmith.workspace import Workspace
from hipsmith.workspace.layout import task_texts

if TYPE_CHECKING:
    from hipsmith.run.backends.compile_only import CompileJudge
    from hipsmith.run.worker.judge import Judge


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
    gc.disable()  # imports make no garbage, and looking for it takes a fifth of their time
    _import_torch(start)
    if start.options.backend == "compile":
        return _serve_compiling(control, start)
    from hipsmith.run.worker.judge import Judge

    # Even importing the GPU's back end starts the driver, so that is left to the workers.
    is_shared = start.options.backend == "emu"
    make_backend = functools.cache(lambda: _import_backend(start)(start.workspace, start.options))

    def describe() -> None:
        control.send(_with_versions(make_backend().machine()))

    def make_judge(options: Options) -> Judge:
        backend = make_backend()
        backend.options = options
        return Judge(Start(start.workspace, options), backend, channel.send)

    if is_shared:
        describe()
    elif os.waitpid(fork(functools.partial(_reporting_errors, control, describe)), 0)[1]:
        raise CannotJudgeError("the worker crashed while looking for a GPU")
    while True:
        request: Fork = control.recv()
        with Connection(recv_handle(control)) as channel:
            if is_shared:
                task = b"".join(task_texts(start.workspace.root).values())
                torch_import.complete_for(request.source + task)
                make_backend().preload(request.source)
            gc.freeze()  # else a worker's collections would copy every page of torch's objects
            _run_worker(control, channel, functools.partial(make_judge, request.options))


def _serve_compiling(control: Connection, start: Start) -> None:
    from hipsmith.run.backends.compile_only import CompileJudge, describe_machine

    control.send(_with_versions(describe_machine(start.workspace)))
    importlib.import_module("torch._dynamo")  # meta tensors load it, which takes seconds
    while True:
        own = Start(start.workspace, control.recv().options)
        with Connection(recv_handle(control)) as channel:
            _run_worker(control, channel, functools.partial(CompileJudge, own, channel.send))


def _import_torch(start: Start) -> None:
    if start.options.backend != "gpu":  # its tensors belong on the CPU, whatever else there is
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")
    # Idle threads of torch spin by default, which takes cores from the compiler and the emulator.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        if start.options.backend == "emu":
            torch_import.import_without_tracing()
        else:
            importlib.import_module("torch")
    except ImportError as error:
        raise CannotJudgeError(f"torch cannot be imported: {error}") from error


def _import_backend(start: Start) -> Callable[[Workspace, Options], Backend]:
    """Each back end is imported alone, so that a GPU needs neither ziglang nor the emulator."""
    if start.options.backend == "gpu":
        from hipsmith.run.backends.gpu import GpuBackend

        return GpuBackend
    try:
        from hipsmith.run.backends.emu import EmuBackend
    except ModuleNotFoundError as error:
        raise CannotJudgeError(f"the emulator needs the Python module {error.name}") from error
    return EmuBackend


def _with_versions(machine: Machine) -> Machine:
    torch = str(sys.modules["torch"].__version__)
    machine.versions.update(hipsmith=__version__, python=sys.version.split()[0], torch=torch)
    return machine


def _run_worker(
    control: Connection, channel: Connection, make: Callable[[], "Judge | CompileJudge"]
) -> None:
    """Send the session a new worker's id and, once nothing is left of it, its exit status."""

    def answer_requests() -> None:
        control.close()
        gc.enable()
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        judge = make()
        while True:
            channel.send(judge.answer(channel.recv()))

    Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)  # if the cache pruned it
    scratch = tempfile.mkdtemp()
    worker = fork(functools.partial(_reporting_errors, channel, answer_requests))
    channel.close()
    control.send(worker)
    while (ended := os.wait())[0] != worker:
        pass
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
