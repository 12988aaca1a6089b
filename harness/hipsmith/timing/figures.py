"""What a profile holds. The fields' names are the keys of `profile --json`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Resources:
    vgprs: int  # AGPRs included
    sgprs: int
    lds_bytes: int  # for each workgroup
    scratch_bytes: int  # for each lane
    spilled_vgprs: int
    spilled_sgprs: int
    code_bytes: int


@dataclass(frozen=True)
class Occupancy:
    workgroups_per_unit: int  # that fit
    waves_per_simd: float  # that fit
    limited_by: str  # "waves", "registers" or "LDS"
    units_used: int
    rounds: int  # how many times over the grid fills the chip


@dataclass(frozen=True)
class Bytes:
    """The kernel's arguments and code are left out. An atomic both reads and writes."""

    # Counts, which depend on no constant.
    read: int  # asked for by lanes, from global memory
    written: int
    minimum_read: int  # each byte once
    minimum_written: int
    lds: int
    scratch: int

    # From the model's caches.
    from_l2: int  # into compute units
    from_fabric: int  # into dies
    from_hbm: int
    written_back: int  # out of dies


@dataclass(frozen=True)
class Coalescing:
    """Sums over the vector accesses to global memory."""

    lines: int  # that each touches
    fewest_lines: int  # that would hold the same bytes
    address_cycles: int  # in the address unit, at best
    scattered_lookups: int  # further lines within four neighbouring lanes

    @property
    def waste(self) -> float:
        """How many times the least work it takes, by the worse of the two measures."""
        lookups = 1 + self.scattered_lookups / max(self.address_cycles, 1)
        return max(self.lines / max(self.fewest_lines, 1), lookups)


@dataclass(frozen=True)
class BankConflicts:
    cycles: int  # that LDS would need without them
    conflict_cycles: int

    @property
    def waste(self) -> float:
        return 1 + self.conflict_cycles / max(self.cycles, 1)


@dataclass(frozen=True)
class Roofline:
    memory_us: float  # the minimum bytes at HBM's peak
    matrix_us: float  # the MFMAs on all the chip's matrix units
    fraction: float  # the larger of the two, over the kernel's running time


@dataclass(frozen=True)
class Cost:
    """A source line or an instruction, and its part of all waves' time."""

    file: str | None
    line: int | None
    executions: int
    share: float
    mostly: str | None  # a key of the stall breakdown
    text: str | None = None  # of an instruction
    note: str | None = None


@dataclass(frozen=True)
class Advice:
    kind: str
    message: str
    saving_us: float | None  # about the most that mending it would gain; None if unknown
    file: str | None = None
    line: int | None = None


@dataclass
class KernelProfile:
    name: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    waves: int
    running_us: float  # from its packet to its last store
    added_us: float  # to the call
    resources: Resources
    occupancy: Occupancy
    instructions: dict[str, int]  # executed by waves: "total", and by unit. A spin counts once
    round_trips: int  # the longest chain of loads from global memory that wait for each other
    bytes: Bytes
    coalescing: Coalescing
    bank_conflicts: BankConflicts
    stalls: dict[str, float]  # shares of all waves' time
    roofline: Roofline
    lines: list[Cost] = field(default_factory=list)  # costliest first
    assembly: list[Cost] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)  # most worth first
    spans: Any = field(default=None, repr=False)  # for the timeline; not in JSON


@dataclass(frozen=True)
class StoppedKernel:
    """One that did not run to its end. Its instructions have their lines, but no costs."""

    name: str
    assembly: list[Cost]


@dataclass(frozen=True)
class Profile:
    """One call."""

    kernels: list[KernelProfile]  # in the order of their launches
    advice: list[Advice]  # about the call as a whole
    stopped: StoppedKernel | None = None  # with one, the two lists are empty
