"""The comments at the top of a submission: `#!POPCORN` directives, and a rendered file's target."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hipsmith.results.record import Severity
from hipsmith.workspace import Workspace

_MARKERS = ("#!POPCORN", "//!POPCORN")
_TARGET = re.compile(r"^# hipsmith target: (\w+)\s*$", re.MULTILINE)
_NEAR_MISS = re.compile(r"\s*(#|//)\s*!POPCORN\b", re.IGNORECASE)


@dataclass(frozen=True)
class _Directive:
    line: int
    key: str
    values: list[str]
    leading: bool  # the server reads only the opening comments; popcorn-cli reads every line


def read_target(text: str) -> str | None:
    """The GPU that a rendered file was made for: `gfx950` or `sm_90`. None for any other file."""
    match = _TARGET.search(text)
    return match[1] if match else None


def check_directives(text: str, workspace: Workspace) -> Iterator[tuple[Severity, int, str]]:
    seen: set[str] = set()
    directives = list(_directives(text))
    last_gpu = next((each for each in reversed(directives) if each.key == "gpu"), None)
    for directive in directives:
        key, values, line = directive.key, directive.values, directive.line
        wanted = {"leaderboard": workspace.name, "gpu": workspace.gpu}.get(key)
        if directive is last_gpu and len(values) > 1:
            yield (
                "error",
                line,
                "this #!POPCORN directive names several GPUs; popcorn-cli takes one",
            )
        elif not directive.leading:
            yield (
                "warning",
                line,
                "the server reads #!POPCORN only above the first blank line or code",
            )
        elif not key or (wanted and not values):
            yield "error", line, "this #!POPCORN directive lacks its value"
        elif wanted is None:
            yield "error", line, f"#!POPCORN takes `leaderboard` or `gpu`, not {key!r}"
        elif key in seen:
            yield "error", line, f"#!POPCORN {key} is given twice"
        elif values[0] != wanted and key == "gpu":
            message = f"#!POPCORN names the gpu {values[0]!r}; `submit` overrides that"
            yield "warning", line, f"{message} with {wanted!r}"
        elif values[0] != wanted:
            yield "error", line, f"#!POPCORN names the {key} {values[0]!r}, but it is {wanted!r}"
        seen.add(key)
    for line, content in enumerate(text.split("\n"), start=1):
        if _NEAR_MISS.match(content) and not content.startswith(_MARKERS):
            yield (
                "warning",
                line,
                "a directive counts only if its line starts with exactly #!POPCORN",
            )


def _directives(text: str) -> Iterator[_Directive]:
    leading = True
    for line, content in enumerate(text.split("\n"), start=1):
        leading = leading and content.startswith(("#", "//"))
        if content.startswith(_MARKERS):
            key, *values = content.split()[1:] or [""]
            yield _Directive(line, "gpu" if key.lower() == "gpus" else key.lower(), values, leading)
