"""Real `load_inline` builds: where they are cached, and whose fault it is when one fails."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.build.literals import Literals
from hipsmith.host.sandbox.patches import Patches
from hipsmith.toolchain.cache import cached, content_key, in_use

# nvcc writes `file(line): error`; hipcc and the host's compiler write `file:line:column: error`.
_ERROR = re.compile(
    r"^(?P<file>[^\s:(][^:\n]*?)[:(](?P<line>\d+)(?:\)|:\d+)?: (?:fatal |catastrophic )?error"
    r"[^:\n]*: (?P<text>.*(?:\n .*){0,3})",
    re.MULTILINE,
)
_MISSING_HEADER = re.compile(r"No such file or directory|file not found|cannot open source file")
_MISSING_TOOL = re.compile(
    r"^.*(?:_HOME environment|Ninja is required|: not found|No space left).*", re.MULTILINE
)
_LINE_DIRECTIVE = re.compile(r'#line \d+ "(.*)"')
TAIL = 2000  # characters of a failed build's output, where no line names a place


class RealBuilds:
    """Watches the builds of a submission. Torch does the building."""

    def __init__(self, patches: Patches) -> None:
        self._patches, self._submission = patches, Path()
        self._failure: HipsmithError | None = None
        self._claim: contextlib.ExitStack | None = None
        # pip puts ninja beside Python, which is on the PATH only if the environment is active.
        folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
        patches.set_item(os.environ, "PATH", os.pathsep.join(folders))
        # Line tables change no instruction, and the vendor's tools name lines by them.
        flags = f"{os.environ.get('NVCC_APPEND_FLAGS', '')} -lineinfo"
        patches.set_item(os.environ, "NVCC_APPEND_FLAGS", flags)
        for name in ("load_inline", "load"):
            patches.wrap(cpp_extension, name, self._build)

    def begin(self, submission: Path) -> None:
        """Give a file a build folder of its own, since variants tend to share a module's name."""
        self._submission = submission
        folder = build_folder(submission)
        self._patches.set_item(os.environ, "TORCH_EXTENSIONS_DIR", str(folder))
        self._claim = claim(folder)

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _build(self, build: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        try:
            return build(*arguments, **named)
        except (RuntimeError, OSError) as error:
            self._failure = self._failure or explain_build(str(error), self._submission)
            raise


def build_folder(submission: Path) -> Path:
    key = content_key(submission.read_bytes(), torch.__version__, sys.version, "with lines")
    return cached("extensions", key, lambda _: None)


def locate(submission: Path, root: Path, name: str, line: int) -> tuple[str, int | None]:
    """Where the user wrote a line that a tool names by its file's last part."""
    if name == submission.name:
        return str(submission), line
    named = _LINE_DIRECTIVE.findall(submission.read_text(errors="replace"))
    if template := next((each for each in named if Path(each).name == name), None):
        return str(root / template), line
    generated = (each for each in build_folder(submission).glob("*/*") if each.name == name)
    return str(submission), next((_find(each, line, submission) for each in generated), None)


def claim(folder: Path) -> contextlib.ExitStack:
    """Mark a build folder as in use until the result is closed, and clear away killed builds.

    Torch guards a build with a file named `lock`, and waits for ever if a kill left one behind.
    """

    def clear() -> None:
        for abandoned in folder.glob("*/lock"):
            shutil.rmtree(abandoned.parent)

    held = contextlib.ExitStack()
    held.enter_context(in_use(folder, if_alone=clear))
    return held


def explain_build(output: str, submission: Path) -> HipsmithError:
    """Turn what a failed build printed into an error at the line that the user wrote."""
    match = _ERROR.search(output)
    if match is None:
        if missing := _MISSING_TOOL.search(output):
            return CannotJudgeError(f"torch cannot build extensions here: {missing[0].strip()}")
        return SubmissionError(f"the build failed\n{output[-TAIL:]}", file=str(submission))
    if _MISSING_HEADER.search(match["text"]):
        return CannotJudgeError("a header is missing here: " + match["text"].partition("\n")[0])
    file, line = Path(match["file"]), int(match["line"])
    if not file.is_absolute():  # named by a #line directive
        return SubmissionError(match["text"], file=str(file), line=line)
    return SubmissionError(match["text"], file=str(submission), line=_find(file, line, submission))


def _find(generated: Path, line: int, submission: Path) -> int | None:
    """The submission's line that torch copied to this line of a generated file."""
    with contextlib.suppress(OSError, IndexError):
        lines = generated.read_text(errors="replace").splitlines()
        return Literals(submission.read_bytes()).locate(lines, line - 1)
    return None
