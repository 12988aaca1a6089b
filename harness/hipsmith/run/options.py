"""What a user may choose about a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

BackendName = Literal["auto", "emu", "gpu"]


@dataclass(frozen=True)
class Options:
    """The flags that `eval` and `bench` share."""

    backend: BackendName = "auto"
    timeout: float = 60.0  # seconds for one call of the submission

    # The emulator's.
    sanitize: bool = True
    schedule_seed: int | None = None
    threads: int | None = None  # None: one for each core
    clang: Path | None = None  # None: ziglang's

    # A GPU's.
    ranked: bool = False  # fresh inputs and a check on every timed call
