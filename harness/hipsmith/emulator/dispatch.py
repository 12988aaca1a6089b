"""A kernel with its grid and arguments, and what follows from those without running it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hipsmith.emulator.kernel import Kernel

Dimensions = tuple[int, int, int]
Arguments = Sequence[bytes] | bytes  # each argument's bytes, or one buffer that holds them all

_MAX_WORK_ITEMS = 2**32 - 1


@dataclass(frozen=True, eq=False)
class Dispatch:
    kernel: Kernel
    grid: Dimensions  # in workgroups
    block: Dimensions
    arguments: Arguments = ()
    dynamic_lds: int = 0

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    @property
    def waves(self) -> int:
        """In each workgroup."""
        return math.ceil(math.prod(self.block) / self.kernel.target.wave_size)

    @property
    def lds_bytes(self) -> int:
        return self.kernel.lds_bytes + self.dynamic_lds

    @property
    def workgroups_per_unit(self) -> int:
        return min(self.kernel.occupancy_limits(self.waves, self.dynamic_lds).values())

    def workgroup_at(self, flat: int) -> Dimensions:
        width, height, _ = self.grid
        return flat % width, flat // width % height, flat // width // height

    def refusal(self) -> tuple[str, str] | None:
        """Why the HIP runtime would refuse this launch, and what to do."""
        if min(self.grid) < 1 or min(self.block) < 1:
            message = f"the launch is empty: grid {self.grid}, block {self.block}"
            return message, "round the grid's size up, or skip the launch"
        gpu = self.kernel.target
        limits = {
            "a workgroup can have": gpu.max_threads,
            "__launch_bounds__ allows": self.kernel.max_threads,
        }
        for limit, allowed in limits.items():
            if (threads := math.prod(self.block)) > allowed:
                message = f"{threads:,} threads are more than the {allowed:,} that {limit}"
                return message, "launch a smaller block"
        if self.lds_bytes > gpu.lds_bytes:
            message = (
                f"{self.lds_bytes:,} bytes of LDS are more than a compute unit's {gpu.lds_bytes:,}"
            )
            return message, "use smaller tiles or fewer stages"
        extents = (groups * size for groups, size in zip(self.grid, self.block, strict=True))
        if max(*extents, self.workgroups) > _MAX_WORK_ITEMS:
            return f"the grid {self.grid} is too large", "check its size for a negative number"
        return None
