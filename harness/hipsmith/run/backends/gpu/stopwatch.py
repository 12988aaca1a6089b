"""One sample of the official protocol: a flush of the cache, and a call between two events."""

import contextlib
import gc
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from hipsmith.errors import UsageError
from hipsmith.target import GIB
from hipsmith.workspace.evaluator import Evaluator

SERVERS_GIB = 62.5  # where the workspace does not say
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
    result, time_us, _ = _sample(function, flush_bytes, 1, evaluator)
    return result, time_us


class Stopwatch:
    """Gives the server's times with a flush that is shorter than the server's."""

    def __init__(self, flush_bytes: int, evaluator: Evaluator) -> None:
        self._flush_bytes, self._evaluator = flush_bytes, evaluator
        servers_gib = SERVERS_GIB if evaluator.flush_gib is None else evaluator.flush_gib
        self._as_many_as_the_server = max(int(servers_gib * GIB) // max(flush_bytes, 1), 1)
        self._is_retake = False

    def time(self, function: Callable[[], Any]) -> tuple[Any, float | None]:
        """No time if the GPU waited for host code that it may not wait for on the server.

        The server's flush may be longer, and its loop keeps that code in the CPU's caches. So the
        caller takes the sample again at once, with a flush as long, and that one counts.
        """
        flushes = self._as_many_as_the_server if self._is_retake else 1
        result, time_us, waited = _sample(function, self._flush_bytes, flushes, self._evaluator)
        self._is_retake = waited and not self._is_retake
        return result, None if self._is_retake else time_us


def _sample(
    function: Callable[[], Any], flush_bytes: int, flushes: int, evaluator: Evaluator
) -> tuple[Any, float, bool]:
    """And whether the flush was over before the call's host code was."""
    # A short flush hides little host time, so none of ours comes between it and the call.
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    with _without_collector():
        start.record()  # untimed: cold, this code alone can outlast such a flush
        end.record()
        torch.cuda.synchronize()
        for _ in range(flushes if flush_bytes else 0):
            _flush(flush_bytes, evaluator)
        if evaluator.clock == "host":
            torch.cuda.synchronize()
            started = time.perf_counter_ns()
            result = function()
            torch.cuda.synchronize()
            return result, (time.perf_counter_ns() - started) / 1e3, False
        start.record()  # nothing waits for the flush, so the call's host code runs during it
        result = function()
        end.record()
        waited = start.query()  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    return result, round(start.elapsed_time(end) * 1e3, 4), waited


def _flush(size: int, evaluator: Evaluator) -> None:
    write = torch.randn if evaluator.flush_with == "randn" else torch.ones
    try:
        write(size // 4, dtype=torch.float32, device="cuda")
    except torch.OutOfMemoryError as error:
        raise UsageError(
            f"the GPU has no room for a cache flush of {size / GIB:.3g} GiB; "
            "choose a smaller one with --flush"
        ) from error


@contextlib.contextmanager
def _without_collector() -> Iterator[None]:
    """In a young process, a collection of our own garbage would fall into an early sample."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
