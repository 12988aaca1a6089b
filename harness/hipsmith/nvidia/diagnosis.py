"""From a failed build's output to an error at the user's line, or to what this machine lacks."""

import re
from pathlib import Path

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.host.build.places import SourceMap
from hipsmith.nvidia.tools import Run

TAIL = 1500  # characters of the output, where no line names a place

# nvcc's front end writes `file(line): error`, and g++ writes `file:line:column: error`.
_ERROR = re.compile(
    r"^(?P<file>[^\s:(][^:\n]*?)[:(](?P<line>\d+)(?:\)|:\d+)?: (?:fatal |catastrophic )?error"
    r"[^:\n]*: (?P<text>.*(?:\n .*){0,3})",
    re.IGNORECASE | re.MULTILINE,
)
_INSTANTIATED = re.compile(r"at line (?P<line>\d+) of (?P<file>\S+)")
_REQUIRED = re.compile(r"^(?P<file>[^\s:]+):(?P<line>\d+):\d+: +required from here", re.MULTILINE)
_PTX_ERROR = re.compile(r"^ptxas (\S+), line (\d+); (?:error|fatal) *: (.*)", re.MULTILINE)
_TOOL_ERROR = re.compile(r"^(?:nvcc|ptxas|nvlink) (?:error|fatal) *: (.*)", re.MULTILINE)
_LOCATION = re.compile(r"\.loc\s+(\d+) (\d+) (\d+)(?:.*inlined_at (\d+) (\d+) (\d+))?")
_MISSING_HEADER = re.compile(r"error: (?!hip/)(\S+): No such file or directory")
_MACHINE = re.compile(
    r"^(?!#\$|\s)"  # neither one of nvcc's commands nor a quotation of the source
    r".*(?:No space left|unsupported GNU version|Failed to preprocess host compiler"
    r"|died due to signal|Killed|[Oo]ut of memory|cannot execute|: not found).*",
    re.MULTILINE,
)
_CUDA_LIBRARY = re.compile(r'.*\berror\b.*(?:"at::cuda" has no member|\bcu(?:blas|sparse|solver))')


def require_machine_sufficed(run: Run) -> None:
    if run.succeeded:
        return
    if header := _MISSING_HEADER.search(run.output):
        raise CannotJudgeError(
            f"the header {header[1]} is missing here; CPLUS_INCLUDE_PATH can name its folder"
        )
    if cause := _MACHINE.search(run.output):
        raise CannotJudgeError(f"the compiler cannot work here: {cause[0].strip()}")
    if cause := _CUDA_LIBRARY.search(run.output):
        raise CannotJudgeError(f"this may need the headers of a CUDA library: {cause[0].strip()}")


def explain(run: Run, source: SourceMap) -> SubmissionError | CannotJudgeError:
    if error := _ERROR.search(run.output):
        return _front_end_error(error, run.output, source)
    place = source.fallback
    if found := _PTX_ERROR.search(run.output):
        frames = _frames(run.ptx.get(Path(found[1]).name, ""), int(found[2]))
        own = next((frame for frame in frames if not _is_library(frame[0])), None)
        place, message = source.place(*own) if own else place, f"ptxas: {found[3]}"
    elif found := _TOOL_ERROR.search(run.output):
        message = " ".join(found[0].split())
    else:
        lines = (line for line in run.output.splitlines() if not line.startswith("#$"))
        message = "the build failed\n" + "\n".join(lines)[-TAIL:]
    return SubmissionError(message, file=place.file, line=place.line)


def _front_end_error(
    error: re.Match[str], output: str, source: SourceMap
) -> SubmissionError | CannotJudgeError:
    """One inside a library's template belongs to the line that used it."""
    following = output[error.end() :].partition("\n\n")[0]
    frames = [error, *_INSTANTIATED.finditer(error[0] + following)]
    frames += _REQUIRED.finditer(output, 0, error.start())
    own = next((each for each in frames if not _is_library(each["file"])), None)
    if own is None:
        return CannotJudgeError(f"a library's header does not compile here: {error[0]}")
    place = source.place(own["file"], int(own["line"]))
    return SubmissionError(error["text"].rstrip(), file=place.file, line=place.line)


def _frames(ptx: str, line: int) -> list[tuple[str, int]]:
    """The source lines behind a line of PTX, innermost first."""
    files = dict(re.findall(r'\.file\s+(\d+) "([^"]*)"', ptx))
    locations = _LOCATION.findall("\n".join(ptx.split("\n")[:line]))
    callers = {tuple(each[:3]): tuple(each[3:]) for each in locations}
    frames = []
    place = tuple(locations[-1][:3]) if locations else ()
    while any(place):
        frames.append((files.get(place[0], ""), int(place[1])))
        place = callers.pop(place, ())
    return frames


def _is_library(file: str) -> bool:
    """The source and the templates that `#line` names have relative paths."""
    return Path(file).is_absolute()
