"""Finding programs in NVIDIA's wheels, and running compilers through the cache."""

import importlib.metadata
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import msgspec

from hipsmith.errors import CannotJudgeError
from hipsmith.extras import install_command
from hipsmith.toolchain.cache import cached, content_key

TIME_LIMIT = 900  # seconds for one compiler
WORK_FOLDER = "work"  # where a compiler runs, within its entry of the cache

# What reaches a compiler of this process's environment.
_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


@dataclass(frozen=True)
class Nvcc:
    path: Path
    version: str

    @classmethod
    def find(cls) -> "Nvcc":
        """Never one on the PATH, which may be too old for the board's GPU."""
        return cls(*find_tool("nvcc"))

    @property
    def toolkit(self) -> Path:
        return self.path.parent.parent


def find_tool(name: str) -> tuple[Path, str]:
    """A program in the wheel of its name, and its version."""
    try:
        wheel = importlib.metadata.distribution(f"nvidia-cuda-{name}")
        file = next(file for file in wheel.files or () if file.name == name)
    except (importlib.metadata.PackageNotFoundError, StopIteration):
        remedy = install_command("nvidia")
        raise CannotJudgeError(f"{name} is not installed here. Run: {remedy}") from None
    return Path(str(file.locate())).resolve(), wheel.version


def host_compiler() -> str:
    if found := shutil.which("g++"):
        return found
    raise CannotJudgeError("nvcc needs g++, which is not on the PATH")


@dataclass(frozen=True)
class Run:
    succeeded: bool
    output: str
    ptx: dict[str, str]  # by file name; only of a run that failed
    cubins: list[bytes]


class _NotKept(Exception):
    """Carries a run past the cache."""


def run_compiler(
    command: Sequence[str], name: str, text: str, *, key: str, keep: Callable[[Run], bool]
) -> Run:
    """Compile `text` as the file `name`. The run is cached only if `keep` says so."""
    variables = {each: os.environ[each] for each in _VARIABLES if each in os.environ}

    def build(folder: Path) -> None:
        work = folder / WORK_FOLDER
        work.mkdir()
        (work / name).write_text(text, encoding="utf-8", errors="replace")
        done = _run([*command, name], work, variables)
        files = work.glob("*.ptx") if done.returncode else ()
        ptx = {file.name: _relative(file.read_bytes(), work) for file in files}
        cubins = [file.read_bytes() for file in sorted(work.glob("*.cubin"))]
        run = Run(not done.returncode, _relative(done.stdout, work), ptx, cubins)
        if not keep(run) or variables:  # they may name folders
            raise _NotKept(run)
        shutil.rmtree(work)
        (folder / "run.json").write_bytes(msgspec.json.encode(run))

    whole_key = content_key(*Run.__annotations__, *command, name, text, key, repr(variables))
    try:
        folder = cached("nvidia", whole_key, build)
    except _NotKept as passed:
        return cast(Run, passed.args[0])
    return msgspec.json.decode((folder / "run.json").read_bytes(), type=Run)


def _run(
    command: list[str], folder: Path, variables: dict[str, str]
) -> subprocess.CompletedProcess[bytes]:
    own = {"PATH": os.environ.get("PATH", ""), "TMPDIR": str(folder), "LC_ALL": "C"}
    tool = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=variables | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise CannotJudgeError(f"{tool} did not finish within {TIME_LIMIT} s") from None
    if done.returncode < 0:
        raise CannotJudgeError(f"{tool} was killed")
    return done


def _relative(text: bytes, folder: Path) -> str:
    return text.decode(errors="replace").replace(f"{folder.resolve()}/", "")
