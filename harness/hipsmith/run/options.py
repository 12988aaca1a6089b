"""What a user may choose about a run."""

import math
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.run.capabilities import AUTO, CHOICES


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags that `eval` and `bench` share."""

    backend: str = AUTO
    host: str | None = None  # a name for ssh, of the machine that is to run it
    timeout: float = 60.0  # seconds for one call of the submission
    second_call: bool = True  # repeat the calls as the evaluator does, to catch stale results
    strict: bool = False  # every warning about the file is an error
    most_processes: int = 256  # that a submission may have at once
    sanitize: bool = True

    # The emulator's.
    schedule_seed: int | None = None
    threads: int | None = None  # None: one for each core
    clang: Path | None = None  # None: ziglang's front end, with ROCm's back end
    scenarios: bool = True  # repeat each estimate with the unmeasured constants varied
    constants: dict[str, float] | None = None  # the timing model's, in place of the calibration
    profile: bool = False  # keep a profile of each timed call, in `Session.profiles`
    timeline: bool = False  # and in it, what each wave did when

    # A GPU's.
    ranked: bool = False  # fresh inputs and a check on every timed call
    flush_gib: float | None = None  # None: scaled to the card
    contexts: int = 10  # fresh ones, over which a file's samples are spread

    # The compile back end's.
    sass: bool = False  # keep each kernel's machine code

    # For `calibrate`.
    recording: bool = False  # keep each timed call in `Session.profiles`, to replay it
    same_tensors: bool = False  # time the second call on the first one's tensors, and stop there

    # After a wrong output.
    explain: bool = True  # look for its cause, and report that as a finding
    dump: Path | None = None  # the folder that gets the case's tensors

    def __post_init__(self) -> None:
        if self.backend not in CHOICES:
            raise UsageError(f"backend must be one of {', '.join(CHOICES)}, not {self.backend!r}")
        for name in ("timeout", "threads", "flush_gib", "contexts"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise UsageError(f"{name} must be a positive number, not {value}")
        if self.host is not None and (not self.host or self.dump or self.clang):
            raise UsageError("host must name a machine, and does not go with dump or clang")
        if self.dump is not None:  # a worker runs in another folder
            object.__setattr__(self, "dump", Path(self.dump).absolute())
