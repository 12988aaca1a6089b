"""Where candidates are judged: local worker processes, or a Dask cluster."""

import importlib
import os
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.extras import install_command
from hipsmith.run.backends.selection import likely_backend
from hipsmith.run.capabilities import AUTO
from hipsmith.run.options import Options
from hipsmith.tune.judging import Job, release, start
from hipsmith.workspace import Workspace
from hipsmith.workspace.layout import task_files

MOST_DEFAULT_JOBS = 8  # each holds torch and the cases' inputs: about 1 GB
CONTEXTS = 3  # of a GPU, for each candidate
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Pool:
    executor: Executor
    size: int  # files at once
    job: Job


def task_contents(workspace: Workspace) -> dict[str, bytes]:
    return {workspace.relative(path): path.read_bytes() for path in task_files(workspace.root)}


@contextmanager
def local_pool(workspace: Workspace, options: Options, jobs: int | None) -> Iterator[Pool]:
    """Each thread here only waits for a worker process of its own."""
    cores = len(os.sched_getaffinity(0))
    if options.host or likely_backend(workspace, options.backend).uses_gpu:
        if (options.host or options.backend != AUTO) and jobs not in (None, 1):
            raise UsageError("a GPU times one candidate at a time, so --jobs must be 1")
        jobs = 1
    jobs = jobs or min(cores, MOST_DEFAULT_JOBS)
    options = _for_candidates(options, threads=None if options.host else max(cores // jobs, 1))
    job = Job(uuid.uuid4().hex, workspace.root, {}, options)
    try:
        start(job, jobs)
        with ThreadPoolExecutor(jobs) as executor:
            yield Pool(executor, jobs, job)
    finally:
        release(job.run)


@contextmanager
def dask_pool(workspace: Workspace, options: Options, address: str) -> Iterator[Pool]:
    """The workers need hipsmith installed, but no copy of the workspace."""
    try:
        distributed = importlib.import_module("distributed")
    except ImportError as error:
        raise CannotJudgeError(f"--dask needs Dask: run {install_command('dask')}") from error
    try:
        distributed.comm.get_address_host_port(address)  # a client would hang on a malformed one
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"no Dask scheduler answers at {address}: {error}") from error
    options = _for_candidates(options, threads=1)
    job = Job(uuid.uuid4().hex, None, task_contents(workspace), options)
    with client:
        if not (size := sum(client.nthreads().values())):
            raise UsageError(f"the Dask scheduler at {address} has no workers")
        try:
            with client.get_executor(pure=False) as executor:
                yield Pool(executor, size, job)
        finally:
            client.run(release, job.run, on_error="ignore")


def _for_candidates(options: Options, *, threads: int | None) -> Options:
    threads = options.threads or threads
    return replace(options, explain=False, scenarios=False, contexts=CONTEXTS, threads=threads)
