"""How launches, and the work of the runtime and of torch, add up to the time between two events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hipsmith.timing.model import Values
from hipsmith.timing.native import CACHES, GPU
from hipsmith.transfer import Transfer

_SHARPNESS = 6  # of a rounded maximum, which is a norm of this order


@dataclass(frozen=True)
class HostWork:
    """What a call asks of the GPU besides its own kernels."""

    transfers: tuple[Transfer, ...] = ()
    allocations: int = 0  # calls of hipMalloc and hipFree
    synchronized: bool = False


def call_us(values: Values, launches: Sequence[int], host: HostWork) -> float:
    """`launches` has the cycles of each replay."""
    running = [running_us(values, cycles) for cycles in launches]
    running += [transfer_us(values, each) for each in host.transfers]
    total = values["idle_us"] + host.allocations * values["allocate_us"]
    total += sum(added_us(values, each, is_first=not at) for at, each in enumerate(running))
    if host.synchronized:
        total += values["synchronize_us"]
    return round(total, 4)


def running_us(values: Values, cycles: float) -> float:
    """From a launch's packet to a moment of its replay."""
    return (values["first_wave_ns"] + cycles / values["clock_ghz"]) / 1000


def transfer_us(values: Values, transfer: Transfer) -> float:
    """The running time of a kernel that has nothing to do but move these bytes."""
    if transfer.crosses_pcie:
        return values["transfer_us"] + transfer.read_bytes / values["pcie_gb_s"] / 1e3
    moving = (
        transfer.read_bytes / values["hbm_tb_s"] + transfer.written_bytes / values["write_tb_s"]
    ) / 1e6
    lines = transfer.strided_elements / GPU.compute_units
    gathering = lines * CACHES.line_bytes / values["l2_bytes_per_cycle"] / values["clock_ghz"] / 1e3
    indexing = max(transfer.dimensions - 2, 0) * values["dimension_us"]
    return values["transfer_us"] + indexing + max(moving, gathering)


def added_us(values: Values, running: float, *, is_first: bool) -> float:
    """What a launch that runs for so long adds to its call.

    The command processor handles the two events while the first kernel runs, which hides a short
    one: an empty kernel takes 5.8 µs, and one with several trips to memory only 6.2. Both sides
    jitter, so the mean of many samples is a rounded maximum of the two.
    """
    if not is_first:
        return values["further_launch_us"] + running - running_us(values, 0)
    exposed = max(running - values["overlap_us"], 0)
    return math.pow(values["launch_us"] ** _SHARPNESS + exposed**_SHARPNESS, 1 / _SHARPNESS)
