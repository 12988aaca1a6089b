"""What tests of every stage share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def hipsmith(*args, cwd=ROOT, env=None, timeout=300):
    """Run the command line as a user does, in its own process."""
    return subprocess.run(
        [sys.executable, "-m", "hipsmith", *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
