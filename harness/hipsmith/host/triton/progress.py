"""A line now and then during long work. The session passes the worker's stderr on to the user."""

import sys
import time

_INTERVAL = 5.0  # seconds


class Progress:
    def __init__(self, doing: str, total: int) -> None:
        self._doing, self._total, self._done = doing, total, 0
        self._shown = time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if self._done < self._total and time.monotonic() - self._shown >= _INTERVAL:
            self._shown = time.monotonic()
            sys.stderr.write(f"{self._doing}: {self._done} of {self._total}\n")
