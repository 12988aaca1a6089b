"""Puts into the wheel the problems, which `init` copies, and the docs, which `mcp` serves."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CHECKOUT = "hipsmith/starters/checkout"
LAYOUT = "harness/hipsmith/workspace/layout.py"


class StarterHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # `init` then reads the checkout itself
            return
        root = Path(self.root)
        for page in root.glob("docs/*.md"):
            build_data["force_include"][str(page)] = f"hipsmith/docs/{page.name}"
        # Importing the package would need its dependencies, which a build does not have.
        layout = runpy.run_path(str(root / LAYOUT))
        for folder in (root, *layout["problem_folders"](root)):
            for file in layout["source_files"](folder):
                build_data["force_include"][str(file)] = f"{CHECKOUT}/{file.relative_to(root)}"
