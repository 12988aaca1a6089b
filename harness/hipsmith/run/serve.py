"""The end of `--host` on the machine with the GPU. It keeps nothing but its cache."""

import os
import queue
import select
import shutil
import signal
import sys
import threading
from pathlib import Path

import msgspec

from hipsmith.errors import HipsmithError
from hipsmith.files import write_atomically
from hipsmith.run.options import Options
from hipsmith.run.process.pool import keep_warm
from hipsmith.run.process.ssh_messages import (
    HELLO,
    SILENCE_SECONDS,
    Done,
    Job,
    Judged,
    News,
    Printed,
    Progress,
    Refused,
)
from hipsmith.run.session import Session
from hipsmith.toolchain.cache import scratch_folder
from hipsmith.workspace import Workspace


def serve() -> None:
    """Answer jobs until the user's end hangs up or falls silent, which acts as Ctrl-C does."""
    for ending in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    mirror = scratch_folder().resolve()  # stands for the root of the user's file system
    try:
        print(f"\n{HELLO}", flush=True)
        threading.Thread(target=_listen, args=[jobs], daemon=True).start()
        with keep_warm():
            while True:
                _answer(msgspec.json.decode(jobs.get(), type=Job), mirror)
    finally:
        shutil.rmtree(mirror, ignore_errors=True)


def _listen(jobs: "queue.SimpleQueue[bytes]") -> None:
    line = bytearray()
    while select.select([0], [], [], SILENCE_SECONDS)[0] and (data := os.read(0, 2**20)):
        *ends, rest = data.split(b"\n")
        for end in ends:
            if line := line + end:
                jobs.put(bytes(line))
            line = bytearray()
        line += rest
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def _answer(job: Job, mirror: Path) -> None:
    def here(path: str) -> Path:
        return mirror / path.lstrip("/")

    def send(news: News) -> None:
        """With each path as the user knows it."""
        prefix = msgspec.json.encode(str(mirror)).strip(b'"')
        sys.stdout.buffer.write(msgspec.json.encode(news).replace(prefix, b"") + b"\n")
        sys.stdout.buffer.flush()

    try:
        for path, data in job.files.items():
            here(path).unlink() if data is None else write_atomically(here(path), data)
        with Session(
            Workspace.find(here(job.root)),
            msgspec.convert(job.options, Options, dec_hook=lambda kind, value: kind(value)),
            progress=lambda step: send(Progress(step)),
            log=lambda line: send(Printed(line)),
        ) as session:
            paths = [here(path) for path in job.submissions]
            if job.timed:
                records = session.bench(paths, job.cases)
            else:
                records = [session.evaluate(paths[0], job.cases, on_case=lambda c: send(Judged(c)))]
        send(Done(records, session.profiles if session.options.profile else []))
    except HipsmithError as error:
        send(Refused(error.exit_code, str(error)))
