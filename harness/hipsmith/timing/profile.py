"""Turns the stats of each launch into figures that a person can act on."""

import functools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hipsmith.emulator import Instruction, Kernel, Launch, Unit
from hipsmith.target import Target
from hipsmith.timing import figures
from hipsmith.timing.advice import Adviser, advise_on_call
from hipsmith.timing.call import added_us, running_us
from hipsmith.timing.clock import Clock
from hipsmith.timing.model import Model, Values, constants
from hipsmith.timing.native import LINE_BYTES
from hipsmith.timing.stats import STATES, Stats, read_stats
from hipsmith.timing.trace import LaunchTrace

Place = tuple[str | None, int | None]
Locate = Callable[[Kernel, Instruction], Place | None]

_WORTH_A_NOTE = 1.25  # times the least work


def _outermost_frame(_: Kernel, instruction: Instruction) -> Place | None:
    return instruction.frames[-1] if instruction.frames else None


def profile_call(
    clock: Clock,
    model: Model | None = None,
    *,
    names: Sequence[str] | None = None,
    locate: Locate = _outermost_frame,
    timeline: bool = False,
    threads: int | None = None,
) -> figures.Profile:
    """`names` has one for each launch, and `locate` gives the line that the user would edit."""
    values, threads = (model or Model()).values, threads or len(os.sched_getaffinity(0))

    @functools.cache
    def places_in(kernel: Kernel) -> dict[int, Place]:
        return {each.index: locate(kernel, each) or (None, None) for each in _real(kernel)}

    kernels = []
    for index, trace in enumerate(clock.traces):
        kernel = trace.launch.kernel
        stats = read_stats(trace, trace.costs(values), spans=timeline)
        places = places_in(kernel)
        name = names[index] if names else kernel.name
        profile = _describe(name, trace, stats, values, is_first=not index)
        profile.lines, profile.assembly = _lines(stats, places), _assembly(kernel, stats, places)
        profile.advice = Adviser(profile, trace, stats, values, places, threads).advise()
        profile.spans = _spans(stats, kernel, values) if timeline else None
        kernels.append(profile)
    return figures.Profile(kernels, advise_on_call(kernels, values, clock.host))


def count_call(clock: Clock, model: Model, names: Sequence[str]) -> list[figures.KernelProfile]:
    """The part of a profile that is cheap enough for every `bench`: no lines, and no advice."""
    kernels = []
    for index, (name, trace) in enumerate(zip(names, clock.traces, strict=False)):
        stats = read_stats(trace, trace.costs(model.values), spans=False)
        kernels.append(_describe(name, trace, stats, model.values, is_first=not index))
    return kernels


def profile_stopped(kernel: Kernel, name: str, locate: Locate) -> figures.Profile:
    assembly = [
        figures.Cost(*(locate(kernel, each) or (None, None)), 0, 0.0, None, each.text)
        for each in _real(kernel)
    ]
    return figures.Profile([], [], figures.StoppedKernel(name, assembly))


def _real(kernel: Kernel) -> list[Instruction]:
    return [each for each in kernel.instructions if each.statement.size]


def _describe(
    name: str, trace: LaunchTrace, stats: Stats, values: Values, *, is_first: bool
) -> figures.KernelProfile:
    launch, cycles = trace.launch, stats.totals.end
    spent = stats.rows["spent"].sum(axis=0)
    running, moved = running_us(values, cycles), _bytes(stats)
    return figures.KernelProfile(
        name=name,
        grid=launch.grid,
        block=launch.block,
        waves=launch.workgroups * launch.waves,
        running_us=round(running, 4),
        added_us=round(added_us(values, running, is_first=is_first), 4),
        resources=_resources(launch),
        occupancy=_occupancy(launch),
        instructions=_instructions(launch.kernel, stats),
        round_trips=stats.totals.round_trips,
        bytes=moved,
        coalescing=_coalescing(stats.rows),
        bank_conflicts=_bank_conflicts(stats.rows),
        stalls=dict(zip(STATES, (spent / spent.sum()).round(4).tolist(), strict=True)),
        roofline=_roofline(
            moved, stats.totals.matrix_cycles, running, values, trace.launch.kernel.target
        ),
    )


def _resources(launch: Launch) -> figures.Resources:
    kernel = launch.kernel
    return figures.Resources(
        vgprs=kernel.vgprs,
        sgprs=kernel.sgprs,
        lds_bytes=launch.lds_bytes,
        scratch_bytes=kernel.descriptor.scratch_bytes,
        spilled_vgprs=int(kernel.metadata.get(".vgpr_spill_count", 0)),
        spilled_sgprs=int(kernel.metadata.get(".sgpr_spill_count", 0)),
        code_bytes=sum(each.statement.size for each in kernel.instructions),
    )


def _occupancy(launch: Launch) -> figures.Occupancy:
    limits = launch.kernel.occupancy_limits(launch.waves, launch.dynamic_lds)
    limit = min(limits, key=limits.__getitem__)
    places, gpu = max(limits[limit], 1), launch.kernel.target
    return figures.Occupancy(
        workgroups_per_unit=places,
        waves_per_simd=places * launch.waves / gpu.simds,
        limited_by=limit,
        units_used=min(launch.workgroups, gpu.compute_units),
        rounds=math.ceil(launch.workgroups / (places * gpu.compute_units)),
    )


def _instructions(kernel: Kernel, stats: Stats) -> dict[str, int]:
    counts: Counter[Unit] = Counter()
    executions = stats.rows["executions"]
    for each in kernel.instructions:
        counts[each.unit] += int(executions[each.index])
    return {"total": counts.total(), **{unit.name.lower(): counts[unit] for unit in Unit}}


def _bytes(stats: Stats) -> figures.Bytes:
    return figures.Bytes(
        read=stats.sum("read_bytes"),
        written=stats.sum("written_bytes"),
        minimum_read=stats.totals.distinct_read_bytes,
        minimum_written=stats.totals.distinct_written_bytes,
        lds=stats.sum("lds_bytes"),
        scratch=stats.sum("scratch_bytes"),
        from_l2=stats.sum("lines_from_l2") * LINE_BYTES,
        from_fabric=stats.sum("lines_from_fabric") * LINE_BYTES,
        from_hbm=stats.sum("lines_from_hbm") * LINE_BYTES,
        written_back=stats.totals.written_back_bytes,
    )


def _coalescing(rows: Any) -> figures.Coalescing:
    columns = ("lines", "fewest_lines", "address_cycles", "scattered")
    return figures.Coalescing(*(int(rows[name].sum()) for name in columns))


def _bank_conflicts(rows: Any) -> figures.BankConflicts:
    return figures.BankConflicts(int(rows["lds_cycles"].sum()), int(rows["lds_conflicts"].sum()))


def _roofline(
    moved: figures.Bytes, matrix_cycles: int, running: float, values: Values, gpu: Target
) -> figures.Roofline:
    memory = (moved.minimum_read + moved.minimum_written) / constants()["hbm_tb_s"].most / 1e6
    matrix = matrix_cycles / (gpu.compute_units * gpu.simds) / values["clock_ghz"] / 1000
    fraction = max(memory, matrix) / running
    return figures.Roofline(round(memory, 4), round(matrix, 4), round(fraction, 4))


def _cost(rows: Any, place: Place, total: float, text: str | None = None) -> figures.Cost:
    spent = rows["spent"].sum(axis=0)
    mostly = list(STATES)[spent.argmax()] if spent.any() else None
    notes = []
    if rows["lines"].any() and (waste := _coalescing(rows).waste) >= _WORTH_A_NOTE:
        notes.append(f"uncoalesced ×{waste:.1f}")
    if rows["lds_cycles"].any() and (waste := _bank_conflicts(rows).waste) >= _WORTH_A_NOTE:
        notes.append(f"bank conflicts ×{waste:.1f}")
    executions, share = int(rows["executions"].sum()), round(float(spent.sum() / total), 5)
    return figures.Cost(*place, executions, share, mostly, text, ", ".join(notes) or None)


def _lines(stats: Stats, places: dict[int, Place]) -> list[figures.Cost]:
    indices = defaultdict(list)
    for index, place in places.items():
        indices[place].append(index)
    total = stats.rows["spent"].sum()
    costs = [_cost(stats.rows[chosen], place, total) for place, chosen in indices.items()]
    return sorted((each for each in costs if each.executions), key=lambda each: -each.share)


def _assembly(kernel: Kernel, stats: Stats, places: dict[int, Place]) -> list[figures.Cost]:
    total = stats.rows["spent"].sum()
    return [
        _cost(stats.rows[each.index : each.index + 1], places[each.index], total, each.text)
        for each in _real(kernel)
    ]


def _spans(stats: Stats, kernel: Kernel, values: Values) -> Any:
    """With times in µs from the packet, and instructions counted as in `assembly`."""
    names = stats.spans.dtype.names or ()
    spans: Any = stats.spans.astype([(name, "f8" if name in names[:2] else "u4") for name in names])
    for name in names[:2]:
        spans[name] = running_us(values, spans[name])
    indices = [each.index for each in _real(kernel)]
    spans["instruction"] = np.searchsorted(indices, spans["instruction"])
    return spans
