"""What to change in a kernel. Each saving is what a replay gains without that one cost."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hipsmith.emulator import Unit
from hipsmith.emulator.lane_maps import LANES
from hipsmith.timing.call import HostWork, added_us, running_us, transfer_us
from hipsmith.timing.figures import Advice, KernelProfile
from hipsmith.timing.loops import Drain, loading_loops
from hipsmith.timing.model import Values
from hipsmith.timing.native import LINE_BYTES, Costs
from hipsmith.timing.stats import STATES, Stats
from hipsmith.timing.trace import LaunchTrace

_WASTEFUL = 1.5  # times the least work
_NOTICEABLE = 0.03  # of the kernel's running time
_DOMINANT = 0.4  # of the waves' time
_MANY_MOVES = 0.15  # of the vector instructions
_FEW_BYTES = 64 * 1024  # every die may as well read these
_LONG_CODE_BYTES = 4096
_LATENCIES = ("l1", "l2", "infinity_cache", "hbm")


class Adviser:
    def __init__(
        self,
        profile: KernelProfile,
        trace: LaunchTrace,
        stats: Stats,
        values: Values,
        places: dict[int, tuple[str | None, int | None]],
        threads: int,
    ) -> None:
        self._profile, self._trace, self._rows = profile, trace, stats.rows
        self._gpu = trace.launch.kernel.target
        self._values, self._places, self._threads = values, places, threads
        self._costs, self._cycles = trace.costs(values), stats.totals.end

    def advise(self) -> list[Advice]:
        checks = (
            *(self._coalescing, self._bank_conflicts, self._round_trips, self._spills),
            *(self._occupancy, self._idle_units, self._idle_lanes),
            *(self._die_reuse, self._rereads),
            *(self._atomics, self._code, self._arguments, self._arithmetic),
            *(self._drained_loads, self._register_moves),
        )
        advice = [each for check in checks for each in check()]
        return sorted(advice, key=lambda each: -(each.saving_us or 0))

    def _coalescing(self) -> Iterator[Advice]:
        counts, rows = self._profile.coalescing, self._rows
        if counts.waste < _WASTEFUL:
            return
        spread = counts.lines / counts.fewest_lines
        if spread >= _WASTEFUL:
            fault = f"touch {spread:.1f} times the cache lines that their bytes need"
        else:
            fault = "have neighbouring lanes in different cache lines"
        yield self._advice(
            "coalescing",
            f"uncoalesced global accesses {fault}: give neighbouring lanes neighbouring "
            "addresses, 16 bytes each, and rearrange the data through LDS if need be",
            self._saving(scattered=0, tag_conflict=0, **self._cheaper_lines(self._overfetch())),
            rows["scattered"] + rows["lines"] - rows["fewest_lines"],
        )

    def _bank_conflicts(self) -> Iterator[Advice]:
        if (waste := self._profile.bank_conflicts.waste) >= _WASTEFUL:
            yield self._advice(
                "bank-conflicts",
                f"LDS bank conflicts make its accesses take {waste:.1f} times as long: pad each "
                "row by one access's width, or XOR the column with the row",
                self._saving(bank_conflict=0),
                self._rows["lds_conflicts"],
            )

    def _round_trips(self) -> Iterator[Advice]:
        if (trips := self._profile.round_trips) > 1:
            yield self._advice(
                "dependent-loads",
                f"{trips:,} dependent round trips to memory follow each other: issue loads before "
                "waiting for earlier ones (unroll, prefetch, keep them out of branches)",
                self._saving(**{name: getattr(self._costs, name) // trips for name in _LATENCIES}),
                self._spent("loads"),
            )

    def _spills(self) -> Iterator[Advice]:
        resources = self._profile.resources
        if not self._profile.bytes.scratch:
            return
        if resources.spilled_vgprs:
            cause = f"{resources.spilled_vgprs} registers spill to scratch memory"
            cure = "keep fewer values live, or lower the threads in __launch_bounds__"
        else:
            cause = f"{resources.scratch_bytes:,} bytes a lane spill to scratch memory"
            cure = "index local arrays by constants only, and inline every call"
        saving = self._saving(free_scratch=1)
        yield self._advice("spills", f"{cause}: {cure}", saving, self._rows["scratch_bytes"])

    def _occupancy(self) -> Iterator[Advice]:
        occupancy, resources = self._profile.occupancy, self._profile.resources
        if occupancy.rounds == 1 or occupancy.limited_by == "waves":
            return
        launch = self._trace.launch
        saving = self._saving(places=launch.kernel.occupancy_limits(launch.waves)["waves"])
        used = {"LDS": f"{resources.lds_bytes:,} bytes", "registers": f"{resources.vgprs} a lane"}
        if saving > 0:
            yield Advice(
                "occupancy",
                f"occupancy is limited by {occupancy.limited_by} ({used[occupancy.limited_by]}) to "
                f"{occupancy.waves_per_simd:g} of {self._gpu.waves_per_simd} waves a SIMD, "
                f"so the grid takes {occupancy.rounds} rounds: "
                "use less, or launch fewer workgroups",
                saving,
            )

    def _idle_units(self) -> Iterator[Advice]:
        used, units = self._profile.occupancy.units_used, self._gpu.compute_units
        is_long = self._profile.running_us > 2 * self._values["launch_us"]
        if is_long and used <= units * 3 / 4:
            message = f"only {used} of {units} compute units have work"
            yield Advice("idle-units", f"{message}: split it among more workgroups", None)

    def _idle_lanes(self) -> Iterator[Advice]:
        launch = self._trace.launch
        threads, lanes = math.prod(launch.block), launch.waves * LANES
        if lanes / threads >= _WASTEFUL and self._profile.occupancy.rounds > 1:
            message = f"a workgroup of {threads} threads takes {lanes} lanes"
            yield Advice("idle-lanes", f"{message}: launch a multiple of {LANES} threads", None)

    def _die_reuse(self) -> Iterator[Advice]:
        moved, rows = self._profile.bytes, self._rows
        times = moved.from_fabric / max(moved.from_hbm, moved.minimum_read, LINE_BYTES)
        if times >= _WASTEFUL and moved.from_fabric / times > _FEW_BYTES:
            yield self._advice(
                "die-reuse",
                f"each line crosses into {times:.1f} dies' L2 on average: give workgroups that "
                f"read the same data the same id modulo {self._gpu.dies}, so that it is reused "
                "within a die",
                self._saving(infinity_cache_line=self._costs.infinity_cache_line / times),
                rows["lines_from_fabric"] - rows["lines_from_hbm"],
            )

    def _rereads(self) -> Iterator[Advice]:
        moved = self._profile.bytes
        times = moved.from_l2 / max(moved.from_fabric, LINE_BYTES)
        share = self._profile.stalls["memory_queue"]
        if times >= 2 and share >= _DOMINANT / 4:
            yield self._advice(
                "rereads",
                f"compute units read each line {times:.1f} times from L2, and their memory queues "
                "are full: give a workgroup a larger or squarer tile, with its operands in LDS",
                None,
                self._rows["lines_from_l2"],
            )

    def _atomics(self) -> Iterator[Advice]:
        costs = self._costs
        if costs.atomic or costs.fence or costs.lds_float_atomic:
            yield from self._if_noticeable(
                "atomics",
                "atomics or fences queue up: add up within the wave or the workgroup first, "
                "and let one lane do the update or the fence",
                self._saving(atomic=0, atomic_turn=0, fence=0, lds_float_atomic=0),
                self._spent("stores") + self._spent("lds"),
            )

    def _code(self) -> Iterator[Advice]:
        if (size := self._profile.resources.code_bytes) > _LONG_CODE_BYTES:
            yield from self._if_noticeable(
                "instruction-fetch",
                f"waves wait for {size:,} bytes of code that they run few times: unroll less",
                self._saving(instruction_miss=0),
                self._spent("fetching"),
            )

    def _arguments(self) -> Iterator[Advice]:
        if self._profile.stalls["arguments"] and not self._trace.launch.kernel.descriptor.preload:
            yield from self._if_noticeable(
                "arguments",
                "waves begin by loading the kernel's arguments: pass few, as plain values, and "
                "compile with -mllvm -amdgpu-kernarg-preload-count=16",
                self._gain(max(self._cycles - self._costs.infinity_cache, 0)),
                self._spent("arguments"),
            )

    def _arithmetic(self) -> Iterator[Advice]:
        profile = self._profile
        if (share := profile.stalls["issuing"] + profile.stalls["sharing_simd"]) >= _DOMINANT:
            each = math.ceil(profile.instructions["total"] / profile.waves)
            yield self._advice(
                "instructions",
                f"waves spend {share:.0%} of their time on their {each:,} instructions: use packed "
                "and converting instructions, and repeat less of the work in every wave",
                None,
                self._spent("issuing") + self._spent("sharing_simd"),
            )

    def _drained_loads(self) -> Iterator[Advice]:
        executions, waiting = self._rows["executions"], self._spent("loads")
        ran = [each for each in self._trace.launch.kernel.instructions if executions[each.index]]
        suspects = [
            (loop, drain)
            for loop in loading_loops(ran)
            for drain in loop.drains()
            if loop.multiplies or drain.loads_to_lds or drain.is_early
        ]
        if not suspects:
            return
        loop, drain = max(suspects, key=lambda pair: sum(waiting[i.index] for i in pair[1].loads))
        span = {"loop_first": loop.body[0].index, "loop_last": loop.body[-1].index}
        saving = self._saving(**span, left_in_flight=len(drain.loads))
        if saving >= _NOTICEABLE * self._profile.running_us:
            whose = "your" if drain.wait.handwritten else "the compiler's"
            message = (
                f"{whose} `s_waitcnt vmcnt(0)` in this loop waits for every load, the newest too, "
                f"which defeats double buffering: {_cure_for(drain)}"
            )
            place = self._places[drain.wait.index]
            place = place if place[1] else self._places[drain.loads[-1].index]
            yield Advice("vmcnt-zero", message, saving, *place)

    def _register_moves(self) -> Iterator[Advice]:
        is_move = np.zeros(len(self._rows), bool)
        for each in self._trace.launch.kernel.instructions:
            is_move[each.index] = each.unit == Unit.VECTOR and each.name.startswith("v_accvgpr_")
        share = self._rows["executions"][is_move].sum() / max(
            self._profile.instructions["vector"], 1
        )
        if share >= _MANY_MOVES:
            spent = (self._spent("issuing") + self._spent("sharing_simd")) * is_move
            yield self._advice(
                "accvgpr-moves",
                f"{share:.0%} of the vector instructions are the compiler's v_accvgpr moves to and "
                "from AGPRs: do arithmetic on accumulators less often, or keep them in VGPRs "
                "by asking for two waves a SIMD, as in __launch_bounds__(256, 2)",
                self._gain(round(self._cycles * (1 - spent.sum() / self._rows["spent"].sum()))),
                spent,
            )

    def _overfetch(self) -> float:
        moved = self._profile.bytes
        return max(moved.from_l2 / max(moved.read, 1), 1.0)

    def _cheaper_lines(self, times: float) -> dict[str, float]:
        names: tuple[str, ...] = (
            "channel",
            "l2_line",
            "miss_line",
            "infinity_cache_line",
            "hbm_line",
        )
        names += ("eviction", "nt_eviction")
        return {name: getattr(self._costs, name) / times for name in names}

    def _spent(self, state: str) -> Any:
        return self._rows["spent"][:, list(STATES).index(state)]

    def _saving(self, **changes: float) -> float:
        costs = Costs.from_buffer_copy(self._costs)
        for name, value in changes.items():
            setattr(costs, name, value)
        return self._gain(self._trace.cycles(costs, [], self._threads)[0])

    def _gain(self, cycles: int) -> float:
        before, after = (
            added_us(self._values, running_us(self._values, each), is_first=True)
            for each in (self._cycles, cycles)
        )
        return round(max(before - after, 0.0), 4)

    def _advice(self, kind: str, message: str, saving: float | None, blame: Any) -> Advice:
        """At the source line whose instructions have the most of `blame`."""
        by_place: dict[tuple[str | None, int | None], float] = {}
        for index, place in self._places.items():
            by_place[place] = by_place.get(place, 0.0) + blame[index]
        return Advice(kind, message, saving, *max(by_place, key=by_place.__getitem__))

    def _if_noticeable(self, kind: str, message: str, saving: float, blame: Any) -> list[Advice]:
        is_noticeable = saving >= _NOTICEABLE * self._profile.running_us
        return [self._advice(kind, message, saving, blame)] if is_noticeable else []


def _cure_for(drain: Drain) -> str:
    if drain.wait.handwritten:
        return "wait with a count that leaves the next buffer's loads in flight"
    if drain.loads_to_lds:
        return (
            "it cannot tell the LDS that you read from the LDS being loaded; issue the loads in "
            "inline assembly, and wait with a count of your own"
        )
    if drain.is_early:
        return (
            "unroll the loop so that buffers swap roles instead of being copied, and keep loads "
            "out of branches"
        )
    return (
        "issue the next loads before using these, and pin them there with "
        "__builtin_amdgcn_sched_barrier(0)"
    )


def advise_on_call(
    kernels: Sequence[KernelProfile], values: Values, host: HostWork
) -> list[Advice]:
    advice = []
    if host.synchronized:
        message = "the host waits for the GPU during the call: remove the synchronize"
        advice.append(Advice("synchronize", message, values["synchronize_us"]))
    if host.allocations:
        message = "the call runs hipMalloc or hipFree: allocate once, and keep the memory"
        advice.append(Advice("allocations", message, host.allocations * values["allocate_us"]))
    if kernels and host.transfers:
        each = (transfer_us(values, transfer) for transfer in host.transfers)
        saving = sum(added_us(values, running, is_first=False) for running in each)
        message = (
            f"fills, copies and torch's operations add {len(host.transfers)} launches: "
            "do their work in a kernel of your own"
        )
        advice.append(Advice("transfers", message, round(saving, 4)))
    if len(kernels) > 1:
        apart = sum(each.added_us for each in kernels)
        fused = max(sum(each.running_us for each in kernels), values["launch_us"])
        message = f"the call makes {len(kernels)} launches: fuse each further launch into the first"
        advice.append(Advice("launches", message, round(max(apart - fused, 0.0), 4)))
    return advice
