"""`--host`: a session on another machine, through the system's `ssh`. This is the user's end."""

import contextlib
import dataclasses
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from hipsmith import __version__
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import decode_text, read_bytes
from hipsmith.results import CaseArgs, CaseResult
from hipsmith.run.options import Options
from hipsmith.run.process.client import Listener
from hipsmith.run.process.ssh_messages import (
    GREETING,
    HEARTBEAT_SECONDS,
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
from hipsmith.workspace import Workspace
from hipsmith.workspace.layout import task_files

COMMAND_VARIABLE = "HIPSMITH_REMOTE"  # how the other machine's shell finds hipsmith
MOST_BYTES = 256 * 2**20  # of one file that is sent

_SSH = ("ssh", "-T", "-oConnectTimeout=30", f"-oServerAliveInterval={SILENCE_SECONDS // 3}")
_SSH_FAILED = 255
_TEMPLATE = re.compile(rb'#line \d+ "((?:kernels|submissions)(?:/[^/."][^/"]*)+)"')


class Remote:
    """One connection, made at the first job, which serves all later ones from a warm worker."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._ssh: subprocess.Popen[bytes] | None = None
        self._sent: dict[str, bytes] = {}
        self._writing = threading.Lock()

    def run(
        self,
        workspace: Workspace,
        options: Options,
        sources: Sequence[tuple[Path, bytes]],
        cases: Sequence[CaseArgs] | None,
        listener: Listener,
        on_case: Callable[[CaseResult], None] | None,
    ) -> Done:
        """`evaluate` with `on_case`, and else `bench`."""
        files = _files_for(workspace, sources)
        if self._ssh is None or self._ssh.poll() is not None:
            listener.progress(f"connecting to {self._host}")
            self._connect()
        changed = {path: data for path, data in files.items() if self._sent.get(path) != data}
        gone, self._sent = self._sent.keys() - files.keys(), files
        job = Job(
            dict.fromkeys(gone) | changed,
            str(workspace.root),
            dataclasses.asdict(options) | {"host": None},
            [os.path.abspath(path) for path, _ in sources],  # noqa: PTH100
            None if cases is None else list(cases),
            timed=on_case is None,
        )
        try:
            assert self._ssh is not None
            self._write(self._ssh, msgspec.json.encode(job))
            return self._follow(listener, on_case)
        except BaseException:  # it may be in mid-job
            self.close()
            raise

    def close(self) -> None:
        """The other end stops all that it started once its input ends."""
        ssh, self._ssh, self._sent = self._ssh, None, {}
        if ssh is None:
            return
        try:
            with self._writing, contextlib.suppress(OSError):
                assert ssh.stdin is not None
                ssh.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                ssh.wait(HEARTBEAT_SECONDS)
        finally:
            ssh.kill()
            ssh.wait()
            self._errors.close()

    def _connect(self) -> None:
        self.close()
        command = f"{os.environ.get(COMMAND_VARIABLE) or 'hipsmith'} serve"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        try:
            ssh = self._ssh = subprocess.Popen([*_SSH, "--", self._host, command], **pipes)  # type: ignore[call-overload]
        except OSError as error:
            raise CannotJudgeError(f"--host needs the program ssh: {error.strerror}") from error
        threading.Thread(target=self._beat, args=[ssh], daemon=True).start()
        lines = (decode_text(line).strip() for line in ssh.stdout)
        hello = next((line for line in lines if line.startswith(GREETING)), None)
        if hello == HELLO:
            return
        remedy = (
            f"Install hipsmith {__version__} there. If it is not on the PATH of a plain "
            f"`ssh {self._host}` command, name it: {COMMAND_VARIABLE}=hipsmith/.venv/bin/hipsmith"
        )
        if hello:
            problem = f"{self._host} has hipsmith {hello.removeprefix(GREETING)}. {remedy}"
        elif ssh.wait() == _SSH_FAILED:
            problem = f"{self._last_words()}\nSee that `ssh {self._host}` logs you in"
        else:
            problem = f"hipsmith does not start on {self._host}: {self._last_words()}\n{remedy}"
        self.close()
        raise CannotJudgeError(problem)

    def _follow(self, listener: Listener, on_case: Callable[[CaseResult], None] | None) -> Done:
        assert self._ssh is not None and self._ssh.stdout is not None
        with contextlib.suppress(msgspec.DecodeError):  # a line that the loss cut short
            for line in self._ssh.stdout:
                match msgspec.json.decode(line, type=News):
                    case Progress(step):
                        listener.progress(f"{self._host}: {step}")
                    case Printed(text):
                        listener.log(text)
                    case Judged(case) if on_case:
                        on_case(case)
                    case Refused(code, message):
                        kind = UsageError if code == UsageError.exit_code else CannotJudgeError
                        raise kind(f"on {self._host}: {message}")
                    case Done() as done:
                        return done
        raise CannotJudgeError(
            f"the connection to {self._host} was lost. {self._last_words()}\n"
            f"The run there ends within {SILENCE_SECONDS} s; start it again"
        )

    def _beat(self, ssh: "subprocess.Popen[bytes]") -> None:
        pause = threading.Event()
        while ssh.poll() is None and not pause.wait(HEARTBEAT_SECONDS):
            self._write(ssh, b"")

    def _write(self, ssh: "subprocess.Popen[bytes]", line: bytes) -> None:
        assert ssh.stdin is not None
        with self._writing, contextlib.suppress(OSError, ValueError):  # reading will tell
            ssh.stdin.write(line + b"\n")
            ssh.stdin.flush()

    def _last_words(self) -> str:
        self._errors.seek(0)
        return decode_text(self._errors.read()).strip().rpartition("\n")[2]


def _files_for(workspace: Workspace, sources: Sequence[tuple[Path, bytes]]) -> dict[str, bytes]:
    """The task, the submissions, and the templates at whose lines a finding may point."""
    from hipsmith.timing.calibration import calibration_path  # which imports numpy

    root = workspace.root
    templates = {
        root / os.fsdecode(name) for _, data in sources for name in _TEMPLATE.findall(data)
    }
    paths = [*task_files(root), calibration_path(root), *templates]
    files = {path: read_bytes(path, limit=MOST_BYTES) for path in paths if path.is_file()}
    return {os.path.abspath(path): data for path, data in (*files.items(), *sources)}  # noqa: PTH100
