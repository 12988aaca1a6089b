"""`adopt_task` as release 9c70d71 has it, for programs. hipsmith itself uses `hipsmith.adopt`."""

from pathlib import Path

from hipsmith import adopt


def adopt_task(path: Path, *, name: str | None = None, gpu: str | None = None) -> dict[str, bytes]:
    """The files of a workspace for the problem that a task.yml describes."""
    return adopt.adopt_task(path, name=name, gpu=gpu).files
