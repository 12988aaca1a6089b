"""On PYTHONPATH, this gives a worker's torch a pretend card, whose clock a submission advances.

PRETEND_GPU is `amd` or `nvidia`. Every request to the card is appended to the file PRETEND_LOG.
"""

import os
import sys
from pathlib import Path
from types import SimpleNamespace


def install(maker):
    # A machine with a GPU need not have the emulator's dependencies.
    sys.modules.update(dict.fromkeys(["ziglang", "elftools", "hipsmith.emulator"]))
    import torch

    log = Path(os.environ["PRETEND_LOG"]).open("a", buffering=1)  # noqa: SIM115
    card = torch.pretend = SimpleNamespace(
        now_us=0.0,
        host_us=0,
        flushed_us=0,
        fault=None,
        owner=None,
        note=lambda x: print(x, file=log),
    )
    properties = SimpleNamespace(name=f"Pretend {maker}", total_memory=64 * 2**30, major=9, minor=0)
    if maker == "amd":
        properties.gcnArchName = "gfx950:sramecc+:xnack-"
    torch.version.hip, torch.version.cuda = ("7.1", None) if maker == "amd" else (None, "13.0")

    def synchronize():
        card.note("synchronize")
        card.host_us = card.flushed_us = 0
        if card.fault:
            raise RuntimeError(card.fault)

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self):
            card.note("record")
            self.at = card.now_us

        def query(self):
            return card.host_us > card.flushed_us

        def elapsed_time(self, end):
            return (end.at - self.at) / 1e3

    draw = torch.randn

    def randn(*shape, device=None, **named):
        if device != "cuda":
            return draw(*shape, **named)
        card.note(f"flush {shape[0] * 4 / 2**30:g}")
        card.now_us += 1000
        card.flushed_us += 1000

    torch.randn = randn

    def is_available():
        """As on a real card, the driver cannot be used after a fork of a process that asked it."""
        card.owner = card.owner or os.getpid()
        assert card.owner == os.getpid(), "Cannot re-initialize CUDA in forked subprocess"
        return True

    vars(torch.cuda).update(
        is_available=is_available,
        current_device=lambda: 0,
        get_device_properties=lambda _: properties,
        synchronize=synchronize,
        Event=Event,
        is_current_stream_capturing=lambda: False,
    )
    torch.Tensor.is_cuda = True


if "hipsmith.run.process.guardian" in sys.orig_argv:
    install(os.environ["PRETEND_GPU"])
