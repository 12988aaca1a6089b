"""New workspaces, from the problems that come with hipsmith."""

from hipsmith.starters.create import (
    AGENT_NOTES,
    create_workspace,
    render_missing,
    write_agent_notes,
)
from hipsmith.starters.problems import (
    STARTERS,
    kernel_files,
    library_files,
    stand_ins_for,
    starter_files,
)

__all__ = [
    "AGENT_NOTES",
    "STARTERS",
    "create_workspace",
    "kernel_files",
    "library_files",
    "render_missing",
    "stand_ins_for",
    "starter_files",
    "write_agent_notes",
]
