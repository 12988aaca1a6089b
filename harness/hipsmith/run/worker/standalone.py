"""The program that `compute-sanitizer` and `ncu` watch: two calls on each case, and no check."""

import pickle
import sys

import torch

from hipsmith.host.sandbox.server_folder import ServerFolder
from hipsmith.run.backends.gpu.backend import GpuBackend
from hipsmith.run.backends.gpu.tools import FINISHED, Calls
from hipsmith.run.options import Options
from hipsmith.run.worker.task import Task


def main(calls: Calls) -> None:
    backend = GpuBackend(calls.workspace, Options(sanitize=False))
    task = Task(calls.workspace, backend.task)
    folder = ServerFolder(calls.workspace, calls.path, backend.patches)
    backend.load(calls.path, folder.file)
    for args in calls.cases:
        data = task.fixture(args, 0).inputs
        backend.call(data, sanitize=False, timed=False)  # which builds, and tunes
        with torch.cuda.profiler.profile():
            backend.call(data, sanitize=False, timed=False)
    print(FINISHED)


if __name__ == "__main__":
    main(pickle.load(sys.stdin.buffer))
