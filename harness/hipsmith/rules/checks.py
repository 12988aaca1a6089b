"""Lint: each of the server's rules, applied to the bytes that would be uploaded."""

import ast
import platform
import re
import symtable
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from hipsmith.errors import CannotJudgeError
from hipsmith.files import decode_text, read_bytes
from hipsmith.results.record import Finding, Severity
from hipsmith.rules.header import check_directives
from hipsmith.rules.job_size import compressed_size, runs_on_github
from hipsmith.rules.kernelguard import objection
from hipsmith.workspace import Rules, Workspace
from hipsmith.workspace.config import ENTRY_POINT

MAX_BYTES = 64_000_000  # what lint itself reads
MOST_PLACES = 10  # of one banned word

# A rule that is "unchecked" says something of this machine, and nothing of the file.
Complaints = Iterator[tuple[Severity | Literal["unchecked"], int | None, str]]


def lint(path: Path, workspace: Workspace, for_upload: bool = False) -> list[Finding]:
    """What the server would refuse. `for_upload` adds the deadline, and lets no rule be skipped."""
    findings = lint_bytes(read_bytes(path, limit=MAX_BYTES), path, workspace)
    unchecked = [each.message for each in findings if each.kind == "environment"]
    if for_upload and unchecked and all(each.severity == "warning" for each in findings):
        raise CannotJudgeError("; ".join(unchecked))
    if for_upload and workspace.deadline and workspace.deadline < datetime.now(UTC):
        when = workspace.deadline.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")
        message = (
            f"the deadline of {workspace.name} passed on {when}; the server may refuse uploads"
        )
        findings.append(Finding("rule", "warning", message))
    return findings


def lint_bytes(data: bytes, path: Path, workspace: Workspace) -> list[Finding]:
    """Lint a file's content before it is saved as `path`."""
    complaints = [*_check_name(path.name, workspace.rules), *_check_content(data, workspace)]
    return [
        Finding("environment", "warning", message, str(path))
        if level == "unchecked"
        else Finding("rule", level, message, str(path), line)
        for level, line, message in complaints
    ]


def _check_name(name: str, rules: Rules) -> Complaints:
    if rules.suffixes and not name.endswith(rules.suffixes):
        yield "error", None, f"the file's name must end in {' or '.join(rules.suffixes)}"
    if rules.polite_names:
        from better_profanity import profanity

        if profanity.contains_profanity(name):
            yield "error", None, "the server's word list finds the file's name rude; rename it"


def _check_content(data: bytes, workspace: Workspace) -> Complaints:
    rules = workspace.rules
    if not data:
        yield "error", None, "the file is empty"
        return
    if rules.max_bytes and len(data) > rules.max_bytes:
        yield (
            "error",
            None,
            f"the file is too large: {len(data):,} bytes, of {rules.max_bytes:,} allowed",
        )
        return
    if (bad := _first_undecodable(data)) is not None:
        yield "error", data.count(b"\n", 0, bad) + 1, "the file is not UTF-8; save it as UTF-8"
        return
    text = decode_text(data)
    yield from _check_words(text, rules)
    yield from check_directives(text, workspace)
    yield from _check_python(text, rules, workspace.functions)
    limit = rules.max_compressed_bytes if runs_on_github(workspace.gpu) else None
    if limit and (size := compressed_size(data.decode())) > limit:
        cause = f"the server cannot send more than about {limit:,} to its {workspace.gpu}"
        yield "error", None, f"the file compresses to {size:,} bytes, and {cause}"


def _first_undecodable(data: bytes) -> int | None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return data.index(0) if 0 in data else None  # UTF-16 without its mark decodes, with zeros


def _check_words(text: str, rules: Rules) -> Complaints:
    lines = text.lower().split("\n")
    for word in rules.banned_words:
        places = [number for number, line in enumerate(lines, start=1) if word.lower() in line]
        more = f" ({len(places):,} lines do)" if len(places) > MOST_PLACES else ""
        for number in places[:MOST_PLACES]:
            yield (
                "error",
                number,
                f"the server refuses any file that holds {word!r}, even in a comment{more}",
            )


def _check_python(text: str, rules: Rules, functions: tuple[str, ...]) -> Complaints:
    with warnings.catch_warnings(action="ignore"):  # C++ in a string is full of odd escapes
        try:
            compile(text, "submission.py", "exec", dont_inherit=True)
        except SyntaxError as error:
            yield (
                "error",
                error.lineno,
                f"syntax error in Python {platform.python_version()}: {error.msg}",
            )
            return
        except (MemoryError, RecursionError):
            yield "error", None, "syntax error: the code is nested too deeply for Python"
            return
        for function in functions:
            if not _may_define(function, text):
                yield "error", None, f"the file defines no {function}(data) at its top level"
        complaints = list(_check_cheating(text, rules.kernelguard)) if rules.kernelguard else []
    yield from complaints


def _may_define(function: str, text: str) -> bool:
    scopes = [symtable.symtable(text, "submission.py", "exec")]
    for scope in scopes:  # grows as inner scopes are found
        scopes += scope.get_children()
        if function in scope.get_identifiers():
            name = scope.lookup(function)
            is_global = scope is scopes[0] or name.is_declared_global()
            if is_global and (name.is_assigned() or name.is_imported()):
                return True
    # A star import or `globals()["custom_kernel"] = ...` can only be judged by running the file.
    nodes = list(ast.walk(ast.parse(text)))
    is_dynamic = any(
        isinstance(n, ast.Name) and n.id in ("globals", "setattr", "exec") for n in nodes
    )
    has_star = any(isinstance(node, ast.alias) and node.name == "*" for node in nodes)
    return has_star or (is_dynamic and function in text)


def _check_cheating(text: str, profile: str) -> Complaints:
    try:
        message = objection(text, profile)
    except CannotJudgeError as error:
        yield "unchecked", None, f"the rule kernelguard is not checked, since {error.message}"
        return
    if message:
        # KernelGuard names no line, and most of its rules are about this function.
        entry = re.search(rf"^[ \t]*def {ENTRY_POINT}\b", text, re.MULTILINE)
        yield "error", text.count("\n", 0, entry.start()) + 1 if entry else None, message
