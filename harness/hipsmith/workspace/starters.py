"""New workspaces, from the tasks that come with hipsmith."""

import os
import re
import string
from collections.abc import Iterable
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import write_atomically
from hipsmith.workspace.config import Workspace
from hipsmith.workspace.layout import CONFIG_NAME, source_files

STARTERS = ("amd-mxfp4-mm", "minimal")
AGENT_NOTES = "AGENTS.md"

_PACKAGE = Path(__file__).resolve().parent.parent
_IN_PACKAGE = re.compile(r"stand_ins/\w+/")  # a lone module there is one of that task's own


def starter_files(name: str = STARTERS[0]) -> dict[str, bytes]:
    root = _PACKAGE / "starters" / name
    if not root.is_dir():
        root = _PACKAGE.parent.parent  # an editable install: the checkout is the first starter
    return _read(root)


def problem_files(name: str) -> dict[str, bytes]:
    """What hipsmith has for an official problem, by its leaderboard's name or its folder's."""
    folders = {folder.name: folder for folder in (_PACKAGE / "starters" / "problems").iterdir()}
    board = next((each for each in (STARTERS[0], *folders) if name in _names_of(each)), None)
    if board is None:
        return {}
    return _read(folders[board]) if board in folders else starter_files(board)


def stand_ins_for(sources: Iterable[bytes]) -> dict[str, bytes]:
    """The first starter's stand-ins for packages, if any of this Python imports one."""
    files = {name: data for name, data in starter_files().items() if _IN_PACKAGE.match(name)}
    packages = "|".join({Path(name).parts[1] for name in files})
    imports = re.compile(rf"^\s*(?:import|from)\s+(?:{packages})\b".encode(), re.MULTILINE)
    return files if any(map(imports.search, sources)) else {}


def write_agent_notes(workspace: Workspace) -> bool:
    """Tell a coding agent how to work here, unless the folder has such notes already."""
    path = workspace.root / AGENT_NOTES
    if os.path.lexists(path):
        return False
    template = string.Template((_PACKAGE / "starters" / AGENT_NOTES).read_text("utf-8"))
    write_atomically(path, template.substitute(name=workspace.name, gpu=workspace.gpu))
    return True


def _names_of(board: str) -> tuple[str, str]:
    return board, board.partition("-")[2]  # a folder's name lacks the vendor


def _read(root: Path) -> dict[str, bytes]:
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in source_files(root)}


def create_workspace(root: Path, files: dict[str, bytes]) -> None:
    """Write these files, or none of them if that would replace anything."""
    for name, data in files.items():
        path = root / name
        if path.is_symlink() or (
            path.exists() and not (path.is_file() and path.read_bytes() == data)
        ):
            raise UsageError("already exists, and init replaces nothing", file=str(path))
    if not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", ".hipsmith/\n__pycache__/\n")
    # The configuration comes last, so that an interrupted init is not taken for a workspace.
    for name in sorted(files, key=lambda name: name == CONFIG_NAME):
        write_atomically(root / name, files[name])
