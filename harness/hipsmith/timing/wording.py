"""A profile in words, so that the terminal and the page say the same thing."""

import functools
from collections.abc import Sequence
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.timing.figures import Cost, KernelProfile
from hipsmith.timing.native import GPU
from hipsmith.timing.stats import STATES

SMALLEST_SHARE = 0.02  # that is worth naming
_SMALLEST_SAVING_US = 0.01
_SOURCE_LIMIT = 2**24


def launch(kernel: KernelProfile) -> str:
    grid, block = ("×".join(map(str, _trimmed(each))) for each in (kernel.grid, kernel.block))
    return f"grid {grid}, block {block}, runs {kernel.running_us:.2f} µs estimated"


def summary(kernel: KernelProfile) -> dict[str, str]:
    return {**_resources(kernel), **_counts(kernel), **_efficiency(kernel)}


def cause(cost: Cost) -> str:
    """What a line or an instruction mostly does, if it is costly, and what is wasteful about it."""
    state = STATES.get(cost.mostly or "") if cost.share >= SMALLEST_SHARE / 4 else None
    return ", ".join(filter(None, (state, cost.note)))


def saving(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    if microseconds < _SMALLEST_SAVING_US:
        return " (other costs hide it for now)"
    return f" (up to {microseconds:.2f} µs estimated)"


@functools.cache
def source_lines(file: str) -> list[str]:
    try:
        return read_text(Path(file), limit=_SOURCE_LIMIT).split("\n")
    except UsageError:
        return []


def _resources(kernel: KernelProfile) -> dict[str, str]:
    used, occupancy = kernel.resources, kernel.occupancy
    spills = "none"
    if used.scratch_bytes or used.spilled_sgprs:
        spills = (
            f"{used.spilled_vgprs} VGPRs, {used.spilled_sgprs} SGPRs; {used.scratch_bytes:,} bytes "
            f"of scratch a lane, {kernel.bytes.scratch:,} moved"
        )
    return {
        "registers": f"{used.vgprs} VGPRs, {used.sgprs} SGPRs",
        "LDS": f"{used.lds_bytes:,} bytes a workgroup, {kernel.bytes.lds:,} moved",
        "spills": spills,
        "occupancy": f"{occupancy.waves_per_simd:g} of {GPU.waves_per_simd} waves a SIMD fit, "
        f"limited by {occupancy.limited_by}; "
        f"{occupancy.units_used} of {GPU.compute_units} compute units, "
        f"{occupancy.rounds} round{'s' if occupancy.rounds > 1 else ''}",
    }


def _counts(kernel: KernelProfile) -> dict[str, str]:
    moved = kernel.bytes
    total, *units = sorted(kernel.instructions.items(), key=lambda pair: -pair[1])
    mix = ", ".join(f"{count:,} {unit.replace('_', ' ')}" for unit, count in units if count)
    return {
        "instructions": f"{total[1]:,} in {kernel.waves:,} waves: {mix}",
        "round trips": f"{kernel.round_trips:,} to memory, one after another",
        "bytes read": f"{_against(moved.read, moved.minimum_read)}; lines bring {moved.from_l2:,} "
        f"from L2, {moved.from_fabric:,} into dies, {moved.from_hbm:,} from HBM",
        "bytes written": f"{_against(moved.written, moved.minimum_written)}; "
        f"{moved.written_back:,} leave L2",
    }


def _efficiency(kernel: KernelProfile) -> dict[str, str]:
    lines, banks, roofline = kernel.coalescing, kernel.bank_conflicts, kernel.roofline
    stalls = sorted(kernel.stalls.items(), key=lambda pair: -pair[1])
    return {
        "coalescing": f"{lines.lines:,} cache lines touched where {lines.fewest_lines:,} would do, "
        f"{lines.scattered_lookups:,} scattered look-ups",
        "bank conflicts": f"{banks.conflict_cycles:,} cycles on top of {banks.cycles:,}"
        if banks.conflict_cycles
        else "none",
        "roofline": f"at {roofline.fraction:.0%} of it: memory needs {roofline.memory_us:.2f} µs, "
        f"MFMAs {roofline.matrix_us:.2f} µs",
        "stalls": ", ".join(
            f"{share:.0%} {STATES[state]}" for state, share in stalls if share >= SMALLEST_SHARE
        ),
    }


def _against(moved: int, minimum: int) -> str:
    return f"{moved:,}, {moved / minimum:.1f}× the minimum of {minimum:,}" if minimum else "0"


def _trimmed(sizes: Sequence[int]) -> Sequence[int]:
    return _trimmed(sizes[:-1]) if len(sizes) > 1 and sizes[-1] == 1 else sizes
