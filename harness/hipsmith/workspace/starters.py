"""New workspaces, from the tasks that come with hipsmith."""

from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import write_atomically
from hipsmith.workspace.layout import CONFIG_NAME, source_files

STARTERS = ("amd-mxfp4-mm", "minimal")

_PACKAGE = Path(__file__).resolve().parent.parent


def starter_files(name: str) -> dict[str, bytes]:
    root = _PACKAGE / "starters" / name
    if not root.is_dir():
        root = _PACKAGE.parent.parent  # an editable install: the checkout is the first starter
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
