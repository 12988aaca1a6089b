"""Puts this workspace into the wheel, as the starter that `hipsmith init` copies."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STARTER = "hipsmith/starters/amd-mxfp4-mm"
PATTERNS = (
    "leaderboard.yaml",
    "task.py",
    "reference.py",
    "kernels/**/*",
    "stand_ins/**/*.py",
    "submissions/*.yaml",
)


class StarterHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # `init` then reads the checkout itself
            return
        root = Path(self.root)
        for pattern in PATTERNS:
            for file in root.glob(pattern):
                if file.is_file() and "__pycache__" not in file.parts:
                    build_data["force_include"][str(file)] = f"{STARTER}/{file.relative_to(root)}"
