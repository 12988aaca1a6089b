"""Plants bugs in the release's kernels, which stay as they are while today's are tuned."""

import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASED = ROOT / "tests/released/workspace-f262e23.tar.xz"
RECIPES = ("baseline", "shared_a", "grid_split", "producer_consumer", "tuned")


def render_released(folder):
    """Returns a workspace in `folder` that holds a file for each of the release's recipes."""
    with tarfile.open(RELEASED) as archive:
        archive.extractall(folder, filter="data")
    command = [sys.executable, "-m", "hipsmith", "render", *RECIPES]
    subprocess.run(command, cwd=folder / "workspace", check=True, capture_output=True)
    return folder / "workspace"


def planted(bug, released):
    text = ((released if bug["in"].startswith("submissions/") else ROOT) / bug["in"]).read_text()
    for old, new in bug["change"].items():
        if old not in text:
            raise ValueError(f"{bug['name']}: {bug['in']} does not hold {old!r}")
        text = text.replace(old, new)
    return text
