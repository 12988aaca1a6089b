"""The last release, taken from git, as the yardstick for a benchmark's ratios."""

import compileall
import io
import os
import subprocess
import tarfile
from pathlib import Path

from hipsmith.toolchain.cache import cached, content_key

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "f262e23"


def release_root() -> Path:
    """A checkout of the release, which the cache keeps."""

    def check_out(folder: Path) -> None:
        command = ["git", "-C", ROOT, "archive", RELEASE]
        archive = subprocess.run(command, capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        compileall.compile_dir(folder / "harness", quiet=2)  # as an installation would

    return cached("release", content_key(RELEASE), check_out)


def environment(root: Path) -> dict[str, str]:
    """Variables under which `python -m hipsmith` runs the code of the checkout at `root`."""
    return os.environ | {"PYTHONPATH": str(root / "harness")}
