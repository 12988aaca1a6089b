"""Which of a task's cases this machine has the memory to judge on its CPU."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import psutil

from hipsmith.results import CaseArgs, Finding, shape_of
from hipsmith.run.backends.selection import likely_backend
from hipsmith.target import GIB
from hipsmith.workspace import Workspace

SHARE = 0.75  # of the memory, for one case
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_gib() -> float:
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return float(min(limits) * SHARE / GIB)


def too_large(workspace: Workspace, cases: Sequence[CaseArgs]) -> list[CaseArgs]:
    limit = usable_gib() if workspace.memory_gib else 0
    return [case for case in cases if workspace.memory_gib.get(shape_of(case), 0) > limit]


def within_reach(workspace: Workspace, cases: Sequence[CaseArgs], backend: str) -> list[CaseArgs]:
    large = too_large(workspace, cases) if likely_backend(workspace, backend).emulates else []
    return [case for case in cases if case not in large]


def left_out(workspace: Workspace, cases: Sequence[CaseArgs]) -> Finding:
    needs = {shape: workspace.memory_gib[shape] for shape in map(shape_of, cases)}
    lines = [f"left out, since a case may use {usable_gib():.1f} GiB of this machine's memory:"]
    lines += [f"{shape} needs {gib:g} GiB" for shape, gib in needs.items()]
    advice = "--case runs one all the same."
    return Finding("environment", "warning", "\n".join(lines), advice=advice)
