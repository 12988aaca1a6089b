"""Where a call's time goes on a real card. Every figure here is measured."""

from dataclasses import dataclass, field


@dataclass
class Counters:
    """What `ncu` counted in one call, over all of a kernel's launches."""

    memory_bytes: float  # read from the card's memory, and written to it
    achieved_occupancy: float  # these three are fractions
    l2_hit_rate: float
    compute_load: float  # of the busiest unit in an SM
    bank_conflicts: float


@dataclass
class KernelTime:
    """A kernel, or a copy or fill by the runtime, over all of its launches in one call."""

    name: str
    launches: float
    time_us: float
    grid: list[int] = field(default_factory=list)
    block: list[int] = field(default_factory=list)
    registers: int | None = None
    shared_bytes: int | None = None
    occupancy: float | None = None  # the share of an SM's threads that fit at once
    limited_by: str | None = None
    counters: Counters | None = None


@dataclass
class CardProfile:
    kernels: list[KernelTime]  # in the order of their first launch
    tensor_bytes: int  # of the call's inputs and outputs
    limit_gb_s: float  # the faster of a large copy and a large read on this card
    no_counters: str | None = None  # why there are none
