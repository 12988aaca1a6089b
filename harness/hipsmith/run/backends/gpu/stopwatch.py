"""One sample of the official protocol: a flush of the cache, and a call between two events."""

import time
from collections.abc import Callable
from typing import Any

import torch

from hipsmith.errors import UsageError
from hipsmith.target import GIB
from hipsmith.workspace.evaluator import Evaluator

CARD_SHARE = 1 / 64
LARGEST_SHARE = 1 / 16  # of the card, that a flush of the evaluator's own size may take
_USUAL = Evaluator()


def flush_bytes(card_bytes: int, chosen_gib: float | None, servers_gib: float | None = None) -> int:
    """How much to overwrite before each sample. The server's 62.5 GiB fits few cards.

    This share is many times any card's cache. Less than a GiB is written so soon that the GPU
    would wait for the call's host code, which the server's time leaves out.
    """
    if chosen_gib is not None:
        return int(chosen_gib * GIB)
    if servers_gib is not None and servers_gib * GIB <= card_bytes * LARGEST_SHARE:
        return int(servers_gib * GIB)
    return max(int(card_bytes * CARD_SHARE), GIB)


def time_cold(
    function: Callable[[], Any], flush_bytes: int, evaluator: Evaluator = _USUAL
) -> tuple[Any, float]:
    """One sample: what `function` returns, and its microseconds on the GPU from a cold cache."""
    torch.cuda.synchronize()
    try:
        if flush_bytes:
            write = torch.randn if evaluator.flush_with == "randn" else torch.ones
            write(flush_bytes // 4, dtype=torch.float32, device="cuda")
    except torch.OutOfMemoryError as error:
        raise UsageError(
            f"the GPU has no room for a cache flush of {flush_bytes / GIB:.3g} GiB; "
            "choose a smaller one with --flush"
        ) from error
    if evaluator.clock == "host":
        torch.cuda.synchronize()
        started = time.perf_counter_ns()
        result = function()
        torch.cuda.synchronize()
        return result, (time.perf_counter_ns() - started) / 1e3
    # Nothing waits for the flush, so the call's host code runs while the GPU is still busy.
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    start.record()
    result = function()
    end.record()
    torch.cuda.synchronize()
    return result, round(start.elapsed_time(end) * 1e3, 4)
