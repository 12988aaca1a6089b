"""A workspace: a folder with leaderboard.yaml, the task's reference, templates and recipes."""

from hipsmith.workspace.cases import CaseArgs, format_case
from hipsmith.workspace.config import Rules, Tolerance, Workspace
from hipsmith.workspace.layout import CONFIG_NAME

__all__ = ["CONFIG_NAME", "CaseArgs", "Rules", "Tolerance", "Workspace", "format_case"]
