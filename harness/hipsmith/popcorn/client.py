"""Calling the user's own popcorn-cli. Nothing in hipsmith talks to the server itself."""

import shutil
import subprocess
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import write_atomically
from hipsmith.popcorn.capture import clean_lines
from hipsmith.popcorn.parse import Reading, read_output
from hipsmith.popcorn.refusal import classify
from hipsmith.results.record import Record, Source
from hipsmith.workspace import Workspace

CLIENT_NAMES = ("popcorn-cli", "popcorn")
_PATIENCE_S = 70 * 60  # the client itself gives up after an hour
_POLL_S = 0.25
_TAIL_BYTES = 2000


def find_client() -> str | None:
    return next(filter(shutil.which, CLIENT_NAMES), None)


def command_line(client: str, workspace: Workspace, mode: str, path: Path) -> list[str]:
    board = ["--leaderboard", workspace.name, "--gpu", workspace.gpu]
    return [client, "submit", "--no-tui", *board, "--mode", mode, str(path.absolute())]


@dataclass(frozen=True)
class Upload:
    """One upload, with a folder that keeps the file sent and what came back.

    The client writes straight into that folder, so its output outlives a kill of this process.
    """

    workspace: Workspace
    path: Path
    source: bytes
    folder: Path

    @classmethod
    def prepare(cls, workspace: Workspace, path: Path, source: bytes) -> "Upload":
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}"
        upload = cls(workspace, path, source, workspace.results_dir / "uploads" / name)
        write_atomically(upload.copy, source)  # a full disk shows here, before a run is spent
        return upload

    @property
    def copy(self) -> Path:
        return self.folder / self.path.name

    @property
    def output(self) -> Path:
        return self.folder / "output.txt"

    def send(self, client: str, mode: str, progress: Callable[[str], None]) -> Reading:
        # The file may have been edited during the check or a wait. What was checked is sent.
        unchanged = self.path.is_file() and self.path.read_bytes() == self.source
        command = command_line(client, self.workspace, mode, self.path if unchanged else self.copy)
        status = self._call(command, progress)
        reading = self._read(mode, status)
        record = reading.record
        record.submission = Source(self.path.stem, self.workspace.relative(self.path))
        record.raw_output = self.workspace.relative(self.output)
        if status != 0 and record.passed:
            record.cannot_judge = f"popcorn-cli printed a result, then exited with {status}"
        return reading

    def _call(self, command: list[str], progress: Callable[[str], None]) -> int:
        with self.output.open("wb") as output:
            try:
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
            except OSError as error:
                raise CannotJudgeError(f"{command[0]} cannot be run: {error.strerror}") from error
        try:
            return self._watch(process, progress)
        finally:
            process.kill()
            process.wait()

    def _watch(self, process: subprocess.Popen[bytes], progress: Callable[[str], None]) -> int:
        deadline, shown = time.monotonic() + _PATIENCE_S, ""
        while time.monotonic() < deadline:
            try:
                return process.wait(_POLL_S)
            except subprocess.TimeoutExpired:
                news = [line for line in self._tail() if line.startswith("Submission ")]
                if news and news[-1] != shown:
                    progress(shown := news[-1])
        raise CannotJudgeError(f"popcorn-cli gave no result in {_PATIENCE_S // 60} minutes")

    def _tail(self) -> list[str]:
        with self.output.open("rb") as output:
            output.seek(max(self.output.stat().st_size - _TAIL_BYTES, 0))
            return [line for line in clean_lines(output.read()) if line]

    def _read(self, mode: str, status: int) -> Reading:
        try:
            return read_output(self.output, self.workspace, mode)
        except UsageError as error:
            if status == 0:
                raise CannotJudgeError(error.message, file=error.file) from error
        refusal = classify("\n".join(self._tail()[-5:]) or f"it exited with {status}")
        return Reading(
            Record(Source(self.path.stem), "popcorn", findings=[refusal.finding]), refusal
        )
