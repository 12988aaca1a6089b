"""NVIDIA's `compute-sanitizer`, and its reports as findings at the user's lines."""

import functools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from hipsmith.results import Finding
from hipsmith.results.record import Severity
from hipsmith.run.backends.gpu.build import locate
from hipsmith.run.backends.gpu.tools import FINISHED, Calls, find_tool, watch

_OPTIONS = (
    *("--print-limit", "1000", "--report-api-errors", "no", "--show-backtrace", "device"),
    *("--kernel-name-exclude", "kns=2at6native"),  # torch's own kernels
)
_PREFIX = "========="
_PLACE = r"at (?P<kernel>.+?)\+0x\w+(?: in (?P<file>.+?):(?P<line>\d+))?"
_INVALID = re.compile(
    rf"Invalid (?P<access>\S+ (?P<verb>\w+) of size \d+ bytes)\n\s*{_PLACE}\n"
    r"\s*by thread \(.*\) in block \((?P<block>.*)\)\n(?P<more>(?: +(?:Access|Address|and) .*\n)*)"
)
_RACE = re.compile(
    rf"(?P<level>Error|Warning): Race reported between (?P<first>\w+) access {_PLACE}\n"
    r"\s*and (?P<second>\w+) access at .+?(?: in (?P<other_file>.+?):(?P<other_line>\d+))? \["
)


def sanitize(calls: Calls) -> list[Finding]:
    """Nothing, on a machine without the tool."""
    if (tool := find_tool("compute-sanitizer")) is None:
        return []
    commands = [
        # Torch's cache would make neighbours of all tensors, and an overrun would go unseen.
        ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", tool, "--padding", "65536", *_OPTIONS],
        [tool, "--tool", "racecheck", *_OPTIONS],
    ]
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(functools.partial(watch, calls=calls), commands))
    findings = {(f.kind, f.file, f.line): f for o in outputs for f in [*read(o, calls)][::-1]}
    if not findings and (cut_short := next((o for o in outputs if FINISHED not in o), None)):
        said = [line.removeprefix(_PREFIX).strip() for line in cut_short.splitlines()]
        cause = next((line for line in said if "Error" in line), said[-1])[:200]
        return [Finding("environment", "warning", f"compute-sanitizer did not finish: {cause}")]
    return list(findings.values())


def read(output: str, calls: Calls) -> Iterator[Finding]:
    lines = (line for line in output.splitlines() if line.startswith(_PREFIX))
    report = "".join(f"{line.removeprefix(_PREFIX)}\n" for line in lines)

    @functools.cache
    def place(file: str | None, line: str | None) -> tuple[str, int | None]:
        return locate(calls.path, calls.workspace.root, file or "", int(line or 0))

    for found in _INVALID.finditer(report):
        # The card tolerates such a read, and poison shows whether its value matters.
        severity: Severity = "warning" if found["verb"] == "read" else "error"
        detail = re.sub(r" (?:to|at) 0x\w+| 0x\w+", "", " ".join(found["more"].split()))
        x, y, z = map(int, found["block"].split(","))
        yield Finding(
            "out-of-bounds",
            severity,
            f"compute-sanitizer: invalid {found['access']}. {detail}",
            *place(found["file"], found["line"]),
            kernel=found["kernel"],
            workgroup=(x, y, z),
        )
    for found in _RACE.finditer(report):
        file, line = place(found["file"], found["line"])
        _, other_line = place(found["other_file"], found["other_line"])
        # Triton places its own barriers, so a file's author cannot mend those.
        is_error = found["level"] == "Error" and not (found["file"] or "").endswith(".py")
        if line:  # else it is in a library's kernel
            yield Finding(
                "race",
                "error" if is_error else "warning",
                f"compute-sanitizer: this {found['first'].lower()} of shared memory races with "
                f"the {found['second'].lower()} at line {other_line}",
                file,
                line,
                advice="Put __syncthreads() or __syncwarp() between them.",
                kernel=found["kernel"],
            )
