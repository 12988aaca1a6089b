import os
import signal

import pytest
from results.history import Desk

# Output must not depend on the terminal that runs the tests, whose width pytest-xdist hands on.
for name in ("COLUMNS", "LINES", "FORCE_COLOR", "NO_COLOR"):
    os.environ.pop(name, None)
    os.unsetenv(name)  # readline sets the first two behind os.environ's back

os.environ.pop("HIPSMITH_AITER", None)  # tests that want a checkout bring their own

# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Idle threads of torch would spin, and take the cores from the other test processes.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture
def desk(tmp_path):
    """A workspace with no recipes, for tests of the history."""
    return Desk.make(tmp_path)
