"""The text of a merged file, and the check that it still passes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import write_atomically
from hipsmith.render.output import require_replaceable
from hipsmith.render.seal import UNSEALED, seal
from hipsmith.results import CaseArgs, Record, shape_of
from hipsmith.run.capacity import within_reach
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace
from hipsmith.workspace.config import ENTRY_POINT

_SHAPES = '''\
def shapes_of(data):
    """The shape of every tensor in the input."""
    if isinstance(data, dict):
        data = list(data.values())
    if isinstance(data, (tuple, list)):
        return [shape for item in data for shape in shapes_of(item)]
    return [list(data.shape)] if hasattr(data, "shape") else []
'''
_CHECKSUM = re.compile(r"^# hipsmith checksum: \w*\n", re.MULTILINE)
_FUTURE = re.compile(r"^from __future__ import (?:\([^)]*\)|.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^#!POPCORN.*", re.MULTILINE)


@dataclass(frozen=True)
class Variant:
    name: str  # for messages only: in the file, it could hold a word that the server bans
    text: str
    cases: Sequence[CaseArgs]  # that it serves


def require_output(path: Path, *, force: bool) -> None:
    """Ask before the work, so that it does not end in a refusal."""
    if path.suffix != ".py":
        raise UsageError("the output is a submission, so its name must end in .py", file=str(path))
    require_replaceable(path, force=force, advice="--force replaces it")


def write_merged(
    workspace: Workspace, variants: Sequence[Variant], path: Path, options: Options
) -> Record:
    """Write one file of the variants, and check it on the task's cases and on theirs."""
    with Session(workspace, options) as session:
        named = [case for variant in variants[:-1] for case in variant.cases]
        shapes = dict(zip(map(shape_of, named), session.input_shapes(named), strict=True))
        text = _CHECKSUM.sub("", merge(variants, shapes)).rstrip("\n")
        write_atomically(path.resolve(), seal(f"{text}\n\n\n{UNSEALED}\n"))
        own = [case for variant in variants for case in variant.cases]
        usual = within_reach(
            workspace, workspace.tests + workspace.scored_benchmarks, options.backend
        )
        extra = [case for case in own if case not in usual]
        return session.evaluate(path, [*usual, *extra] if extra else None)


def merge(variants: Sequence[Variant], shapes: dict[str, list[list[int]]]) -> str:
    """The last variant also serves every case that no other names. `shapes` is by `shape_of`."""
    if len(variants) == 1:
        return variants[0].text
    from hipsmith.merge.rename import keep_apart  # its library is slow to import

    texts = [variant.text for variant in variants]
    directives = next(filter(None, map(_DIRECTIVE.findall, texts)), [])
    futures = dict.fromkeys(line for text in texts for line in _FUTURE.findall(text))
    bare = [
        replace(each, text=_DIRECTIVE.sub("", _FUTURE.sub("", each.text)).strip("\n"))
        for each in variants
    ]
    parts = ["\n".join([*directives, "", *futures]).strip("\n")]
    renamed = keep_apart([(each.name, each.text) for each in bare])
    parts += [f"# Variant {number}\n\n{text}" for number, text in enumerate(renamed, start=1)]
    lines = [f"def {ENTRY_POINT}(data):", "    shapes = shapes_of(data)"]
    for number, variant in enumerate(variants[:-1], start=1):
        for case in map(shape_of, variant.cases):
            lines.append(f"    if shapes == {shapes[case]}:")
            lines.append(f"        return {ENTRY_POINT}_v{number}(data)")
    lines.append(f"    return {ENTRY_POINT}_v{len(variants)}(data)")
    return "\n\n\n".join(filter(None, [*parts, _SHAPES.rstrip(), "\n".join(lines)]))
