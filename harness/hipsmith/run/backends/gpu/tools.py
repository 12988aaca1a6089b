"""Running a tool of the vendor's, such as `ncu`, over a submission's calls.

Such a tool starts the program itself, so no forked worker can serve it.
"""

import pickle
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipsmith.results import CaseArgs
from hipsmith.workspace import Workspace

FINISHED = "hipsmith: every call returned"
TIME_LIMIT = 300  # seconds

_PROGRAM = "hipsmith.run.worker.standalone"


@dataclass(frozen=True)
class Calls:
    workspace: Workspace
    path: Path
    cases: Sequence[CaseArgs]
    environment: dict[str, str]


def find_tool(name: str) -> str | None:
    """On the PATH, or in the toolkit with which torch builds."""
    from torch.utils.cpp_extension import CUDA_HOME

    return shutil.which(name) or (
        shutil.which(name, path=f"{CUDA_HOME}/bin") if CUDA_HOME else None
    )


def watch(tool: Sequence[str], calls: Calls) -> str:
    """All that the tool and the program print, which ends early if they run out of time."""
    try:
        output = subprocess.run(
            [*tool, sys.executable, "-P", "-u", "-m", _PROGRAM],
            input=pickle.dumps(calls),
            env=calls.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIME_LIMIT,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as error:
        output = (error.stdout or b"") + f"\nit took over {TIME_LIMIT} s".encode()
    return output.decode(errors="replace")
