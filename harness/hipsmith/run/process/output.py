"""What a worker prints, passed on to the session's log line by line."""

import codecs
import os
from collections.abc import Callable
from multiprocessing.connection import wait

LOG_LIMIT = 64 * 1024  # characters of a submission's output that are passed on


class Output:
    def __init__(self, pipe: int, log: Callable[[str], None]) -> None:
        self.pipe, self._log = pipe, log
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._logged, self._unfinished_line = 0, ""

    def relay(self) -> None:
        """Read the pipe once, and pass on whole lines up to the limit."""
        text = self._decoder.decode(os.read(self.pipe, LOG_LIMIT))
        if self._logged >= LOG_LIMIT:
            return
        text = text[: LOG_LIMIT - self._logged]
        self._logged += len(text)
        if self._logged >= LOG_LIMIT:
            text += f"\n[the output was cut after {LOG_LIMIT:,} characters]\n"
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in lines:
            self._log(line)

    def flush(self) -> None:
        if wait([self.pipe], 0):
            self.relay()  # one read empties a pipe
        if self._unfinished_line:
            self._log(self._unfinished_line)
            self._unfinished_line = ""

    def reset_limit(self) -> None:
        self._logged = 0
