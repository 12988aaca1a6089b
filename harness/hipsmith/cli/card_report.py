"""A profile from a real card, in the terminal."""

from rich.text import Text

from hipsmith.cli.output import plain, say
from hipsmith.cli.records import aligned
from hipsmith.results import CaseResult, shape_of
from hipsmith.run.card_profile import CardProfile, KernelTime


def print_card_profile(case: CaseResult, profile: CardProfile) -> None:
    busy_us = sum(kernel.time_us for kernel in profile.kernels)
    whole = f"{case.mean_us:.2f} µs measured, of which " if case.mean_us else ""
    say(plain(shape_of(case.args), "bold"), f": {whole}{busy_us:.2f} µs in kernels")
    rows = [_row(kernel, profile.limit_gb_s) for kernel in profile.kernels]
    titles = [title for title in (rows[0] if rows else ()) if any(row[title] for row in rows)]
    cells: list[list[Text]] = [[plain(title, "bold") for title in titles]]
    cells += [[plain(row[title]) for title in titles] for row in rows]
    for line in aligned(cells, right=range(len(titles) - 1)):
        say("  ", line)
    counted = [kernel.counters.memory_bytes for kernel in profile.kernels if kernel.counters]
    size = sum(counted) if counted else profile.tensor_bytes
    what = "The call moves" if counted else "If it reads every input, the call moves at least"
    if busy_us:
        say(
            f"  {what} {size / 1e6:,.2f} MB: {_bandwidth(size, busy_us, profile.limit_gb_s)} of "
            f"this card's measured {profile.limit_gb_s:,.0f} GB/s."
        )
    if profile.no_counters:
        say(plain(f"  No counters, since {profile.no_counters}.", "dim"))
    say()


def _row(kernel: KernelTime, limit_gb_s: float) -> dict[str, str]:
    counted, fits = kernel.counters, kernel.occupancy
    return {
        "µs": f"{kernel.time_us:.2f}",
        "launches": f"{kernel.launches:g}",
        "grid": _size(kernel.grid),
        "block": _size(kernel.block),
        "registers": str(kernel.registers or ""),
        "shared, B": f"{kernel.shared_bytes:,}" if kernel.shared_bytes else "",
        "occupancy": f"{fits:.0%} by {kernel.limited_by}" if fits else "",
        "achieved": f"{counted.achieved_occupancy:.0%}" if counted else "",
        "memory": _bandwidth(counted.memory_bytes, kernel.time_us, limit_gb_s) if counted else "",
        "L2 hits": f"{counted.l2_hit_rate:.0%}" if counted else "",
        "SM load": f"{counted.compute_load:.0%}" if counted else "",
        "bank conflicts": f"{counted.bank_conflicts:,.0f}" if counted else "",
        "kernel": kernel.name,
    }


def _size(sizes: list[int]) -> str:
    return "×".join(map(str, sizes)).removesuffix("×1").removesuffix("×1")


def _bandwidth(size: float, time_us: float, limit_gb_s: float) -> str:
    speed = size / time_us / 1e3
    return f"{speed:,.0f} GB/s, {speed / limit_gb_s:.0%}"
