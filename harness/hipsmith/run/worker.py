"""The worker process: the only place where torch is imported and a submission's code runs."""

import faulthandler
import os
import signal
import sys
from multiprocessing.connection import Connection

from hipsmith.errors import CannotJudgeError, HipsmithError, UsageError
from hipsmith.run.backend import Backend
from hipsmith.run.messages import Start


def serve(channel_fd: int, trace_fd: int) -> None:
    """Answer requests until the session closes the channel."""
    for descriptor in (channel_fd, trace_fd):
        os.set_inheritable(descriptor, False)
    faulthandler.enable(trace_fd)
    faulthandler.register(signal.SIGUSR1, trace_fd)
    channel = Connection(channel_fd)
    try:
        _answer_requests(channel)
    except (EOFError, ConnectionError):
        return
    except HipsmithError as error:
        # As one of the plain kinds, which the session can unpickle without importing any more.
        kind = UsageError if isinstance(error, UsageError) else CannotJudgeError
        channel.send(kind(error.message, file=error.file, line=error.line))
    except OSError as error:  # such as a cache on a full disk
        channel.send(CannotJudgeError(f"the worker cannot start: {error}"))


def _answer_requests(channel: Connection) -> None:
    start: Start = channel.recv()
    if start.options.backend == "emu":  # its tensors belong on the CPU, whatever else there is
        os.environ.update(CUDA_VISIBLE_DEVICES="-1", HIP_VISIBLE_DEVICES="-1")
    # Idle threads of torch spin by default, which takes cores from the compiler and the emulator.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        import torch
    except ImportError as error:
        raise CannotJudgeError(f"torch cannot be imported: {error}") from error
    from hipsmith import __version__
    from hipsmith.run.judge import Judge

    backend = _make_backend(start)
    machine = backend.machine()
    python = sys.version.split()[0]
    machine.versions.update(hipsmith=__version__, python=python, torch=str(torch.__version__))
    judge = Judge(start, backend, channel.send)
    channel.send(machine)
    while True:
        channel.send(judge.answer(channel.recv()))


def _make_backend(start: Start) -> Backend:
    """Each back end is imported alone, so that a GPU needs neither ziglang nor the emulator."""
    if start.options.backend == "gpu":
        from hipsmith.run.gpu import GpuBackend

        return GpuBackend(start.workspace, start.options)
    try:
        from hipsmith.run.emu import EmuBackend
    except ModuleNotFoundError as error:
        raise CannotJudgeError(f"the emulator needs the Python module {error.name}") from error
    return EmuBackend(start.workspace, start.options)
