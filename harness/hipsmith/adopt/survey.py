"""The shapes of each case's inputs and outputs, from a dry run of the task in another process."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.files import write_atomically
from hipsmith.workspace import CaseArgs

TIME_LIMIT = 180  # seconds


@dataclass(frozen=True)
class Layout:
    """A tensor without its values."""

    shape: tuple[int, ...]
    dtype: str  # such as "float32"
    is_contiguous: bool = True


@dataclass
class CaseSurvey:
    """Values lie under the subscripts that lead to them, such as `[1]['weight']`."""

    args: CaseArgs
    inputs: dict[str, Layout | int | float] = field(default_factory=dict)
    empty: set[str] = field(default_factory=set)  # the inputs that come without values
    written: set[str] = field(default_factory=set)  # those, and what the reference changes
    outputs: dict[str, Layout | int | float] = field(default_factory=dict)
    memory_bytes: int = 0  # that judging it on a CPU takes at the peak
    failure: str = ""  # why there are no inputs


def survey_cases(
    files: Mapping[str, bytes], cases: Sequence[CaseArgs], gpu: str
) -> list[CaseSurvey]:
    with tempfile.TemporaryDirectory(prefix="hipsmith-") as folder:
        for name, data in files.items():
            write_atomically(Path(folder, name), data)
        result = Path(folder, ".survey")
        try:
            done = subprocess.run(
                [sys.executable, "-B", "-P", "-m", "hipsmith.adopt.dry_run", result],
                input=pickle.dumps((cases, gpu)),
                cwd=folder,
                capture_output=True,
                timeout=TIME_LIMIT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            failure = f"it took more than {TIME_LIMIT} s"
        else:
            if result.exists():
                surveys: list[CaseSurvey] = pickle.loads(result.read_bytes())
                return surveys
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            failure = last_line or f"it ended with status {done.returncode}"
    return [CaseSurvey(args, failure=failure) for args in cases]
