"""A task so small that a test pays for nothing but starting torch."""

import functools
import json
import signal
import subprocess
import sys
import textwrap
import time

import psutil

CONFIG = """\
name: toy
gpu: MI355X
inputs: [a, b]
tolerance: {rtol: 0.01, atol: 0.01}
tests:
  - {rows: 40, columns: 64, seed: 1}
  - {rows: 2, columns: 8, seed: 2}
benchmarks:
  - {rows: 3, columns: 8, seed: 3}
  - {rows: 4, columns: 8, seed: 4}
ranking_by: geom
rules: {banned_words: [forbidden]}
"""

REFERENCE = """\
import os

import torch

DEVICE = os.environ.get("TOY_DEVICE", "cpu")


def generate_input(rows, columns, seed):
    if rows < 1:
        raise ValueError("rows must be positive")
    generator = torch.Generator().manual_seed(seed)
    return tuple(torch.randn(rows, columns, generator=generator).to(DEVICE) for _ in "ab")


def ref_kernel(data):
    a, b = data
    return a + b


def check_implementation(data, output):
    expected = ref_kernel(data)
    good = output.shape == expected.shape and torch.allclose(output, expected, 0.01, 0.01)
    return good, "" if good else "the task's own message"
"""

RIGHT = "def custom_kernel(data):\n    return data[0] + data[1]\n"


def make_workspace(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "leaderboard.yaml").write_text(CONFIG)
    (folder / "reference.py").write_text(REFERENCE)
    return folder


def write(folder, text, name="entry.py"):
    path = folder / name
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def verdicts(record):
    return [case.passed for case in record.cases]


def report(done):
    """The one JSON object on stdout."""
    assert "Traceback" not in done.stderr, done.stderr
    return json.loads(done.stdout)


def start(*args, cwd, **options):
    """Start the command line without waiting for it."""
    command = [sys.executable, "-m", "hipsmith", *map(str, args)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    # A shell's background job ignores Ctrl-C, and would hand that on.
    allow_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, cwd=cwd, text=True, preexec_fn=allow_interrupts, **options)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
