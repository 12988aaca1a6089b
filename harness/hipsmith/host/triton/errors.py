"""What went wrong in Triton's compiler, as an error at the user's line."""

import re
from pathlib import Path

from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure

from hipsmith.errors import SubmissionError
from hipsmith.host.build.places import Place
from hipsmith.host.triton.sources import PythonSources, Starts

_MESSAGE_LIMIT = 1000
_PASS_ERROR = re.compile(r"^(.+\.py):(\d+):\d+: error: (.*)", re.MULTILINE)
_ASSEMBLY_ERROR = re.compile(r"error: (?:<inline asm>:\d+:\d+: )?(.*)\n\s*([a-z]\w+)(.*)\n\s*\^")
_ANY_ERROR = re.compile(r"(?:error|ERROR): (.*)|(Assertion .*)")
_REPR = re.compile(r"""^(\w+)\((['"])(.*)\2\)$""", re.DOTALL)


def front_end_error(
    error: BaseException, starts: Starts, sources: PythonSources
) -> SubmissionError | None:
    """An error in a called function is the cause of one at the call. Each counts from its `def`."""
    frames: list[tuple[str, int]] = []
    message = ""
    link: BaseException | None = error
    while isinstance(link, CompilationError):
        if link.src in starts and hasattr(link.node, "lineno"):
            file, first = starts[link.src]
            frames.insert(0, (file, first + link.node.lineno - 1))
        message = _REPR.sub(r"\1: \3", link.error_message or message)
        if isinstance(link, CompileTimeAssertionFailure):
            message = f"static_assert failed: {message}".removesuffix(": ")
        link = link.__cause__
    if not frames:
        return None
    return _error(message, sources.place_instruction(frames), sources.fallback)


def back_end_error(output: str, ending: str, sources: PythonSources) -> SubmissionError:
    """MLIR and LLVM print their errors, and then raise one that says nothing, or abort."""
    if found := _PASS_ERROR.search(output):
        place = sources.place_instruction([(found[1], int(found[2]))])
        return _error(found[3], place, sources.fallback)
    if found := _ASSEMBLY_ERROR.search(output):
        message = f"{found[1]}, in `{found[2]}{found[3]}`"
        return _error(message, _only_line_with(found[2], sources.fallback.file), sources.fallback)
    found = _ANY_ERROR.search(output)
    return _error(found[1] or found[2] if found else ending, None, sources.fallback)


def _only_line_with(word: str, file: str) -> Place | None:
    lines = Path(file).read_bytes().decode(errors="replace").splitlines()
    spelled = re.compile(rf"[^#]*\b{word}\b")
    found = [number for number, line in enumerate(lines, 1) if spelled.match(line)]
    return Place(file, found[0]) if len(found) == 1 else None


def _error(message: str, place: Place | None, launch: Place) -> SubmissionError:
    """An error in a library's kernel comes from the arguments that the submission gave it."""
    message = f"Triton: {message.strip()[:_MESSAGE_LIMIT]}"
    if place and place.file != launch.file:
        message, place = f"{message} (at {place.file}:{place.line})", None
    file, line = place or launch
    return SubmissionError(message, file=file, line=line)
