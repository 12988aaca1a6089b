"""Words for the waits and races that the C++ half reports."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hipsmith.emulator import Effect, Fault, Instruction, Report
from hipsmith.emulator.faults import Severity
from hipsmith.sanitizer.shared_arrays import SharedArray

_COUNTERS = {1: "vmcnt", 2: "lgkmcnt", 3: "vmcnt and lgkmcnt"}

_DOUBTFUL_HANDOFF = "global-flush-not-awaited"
# What is missing from a handoff between workgroups, and how to supply it.
_HANDOFFS = {
    "global-race": (
        "nothing orders the two",
        "give each workgroup its own elements, use atomics, or hand over with a fence and a flag",
    ),
    "global-not-flushed": (
        "that store may still be in another die's L2",
        "put __threadfence() between the store and the signal; a buffer_wbl2 or a store with sc1 "
        "must be followed by s_waitcnt vmcnt(0)",
    ),
    _DOUBTFUL_HANDOFF: (
        "the signal may overtake the fence's write-back, whose wait the compiler has left out",
        'put asm volatile("s_waitcnt vmcnt(0)" ::: "memory") after the fence',
    ),
    "global-not-awaited": (
        "the signal may overtake that access",
        "put __threadfence(), or s_waitcnt vmcnt(0), before the signal",
    ),
    "global-not-acquired": (
        "this load may hit a stale cache line",
        "put __threadfence() between seeing the signal and the load, or load with sc1",
    ),
}


def explain(reports: Sequence[Report]) -> list[Fault]:
    """A race is often seen from both ends. It is told once, at the load if there is one."""
    known = [report for report in reports if report.code in _EXPLANATIONS]
    told: dict[object, Report] = {}
    for report in sorted(known, key=lambda each: each.instruction.effect != Effect.LOAD):
        ends = frozenset(each.frames or each for each in (report.instruction, report.other) if each)
        first = told.setdefault((report.code, ends), report)
        if first is not report:
            told[report.code, ends] = replace(first, count=first.count + report.count)
    return [_EXPLANATIONS[report.code](report) for report in told.values()]


def array_overrun(report: Report, array: SharedArray) -> Fault:
    address, size, _ = report.details
    where = f"reaches {address + size - array.end:,} bytes past the end of"
    if address < array.begin:
        where = f"starts {array.begin - address:,} bytes before"
    message = (
        f"{size}-byte access {where} its __shared__ array ({array.end - array.begin:,} bytes), "
        "in the LDS next to it"
    )
    return report.fault("out-of-bounds", message, "check the index against the array's size")


def _verb(instruction: Instruction | None) -> str:
    assert instruction is not None
    if instruction.effect in (Effect.ATOMIC, Effect.COMPARE_SWAP):
        return "updates"
    return "reads" if instruction.effect == Effect.LOAD else "writes"


def _register_in_flight(report: Report) -> Fault:
    assert report.other is not None
    slot, word, counters = report.details
    operand = report.instruction.syntax.operands[slot]
    file, number = operand.file, operand.index + word
    use = "read" if (file, number) in report.instruction.reads else "overwritten"
    message = f"{file}{number} is {use} while `{report.other.text}` may still be in flight"
    advice = (
        f"wait on {_COUNTERS[counters]} first, and name the register as an operand of that asm "
        "statement; the compiler adds no wait for a load in inline assembly"
    )
    return report.fault("missing-wait", message, advice)


def _lds_load_in_flight(report: Report) -> Fault:
    assert report.other is not None
    address, wave, _ = report.details
    message = (
        f"wave {report.wave} {_verb(report.instruction)} LDS byte {address:,} while wave {wave}'s "
        f"`{report.other.text}` may still be filling it"
    )
    advice = (
        "wait on vmcnt in the loading wave, before the barrier or flag that others wait for; "
        "__syncthreads() alone does not"
    )
    return report.fault("missing-wait", message, advice)


def _lds_read_in_flight(report: Report) -> Fault:
    assert report.other is not None
    address, wave, _ = report.details
    is_direct = report.instruction.effect == Effect.LOAD_TO_LDS
    verb = "loads straight into" if is_direct else _verb(report.instruction)
    message = (
        f"wave {report.wave} {verb} LDS byte {address:,} while wave {wave}'s "
        f"`{report.other.text}`, from before the barrier, may still be reading it"
    )
    advice = "wait on lgkmcnt before s_barrier, as __syncthreads() does"
    return report.fault("race", message, advice, "warning" if is_direct else "error")


def _lds_race(report: Report) -> Fault:
    assert report.other is not None
    address, wave, before_barrier = report.details
    cause, advice = "nothing orders the two", "put __syncthreads() between them"
    if before_barrier:
        cause = "that store may not be complete at the barrier"
        advice = "wait on lgkmcnt before s_barrier, as __syncthreads() does"
    message = (
        f"wave {report.wave} {_verb(report.instruction)} LDS byte {address:,}, which wave {wave} "
        f"{_verb(report.other)} in `{report.other.text}`, and {cause}"
    )
    return report.fault("race", message, advice)


def _global_verbs(report: Report) -> list[str]:
    ends = report.instruction, report.other
    return ["reads" if end and end.effect == Effect.LOAD_TO_LDS else _verb(end) for end in ends]


def _global_wave_race(report: Report) -> Fault:
    assert report.other is not None
    address, _, wave = report.details
    verb, other_verb = _global_verbs(report)
    message = (
        f"wave {report.wave} {verb} {report.describe(address)}, which wave {wave} of the same "
        f"workgroup {other_verb} in `{report.other.text}`, and nothing orders the two"
    )
    advice = "put __syncthreads() between them, or give each wave its own elements"
    return report.fault("race", message, advice)


def _global_race(report: Report) -> Fault:
    assert report.other is not None
    address, workgroup, _ = report.details
    cause, advice = _HANDOFFS[report.code]
    verb, other_verb = _global_verbs(report)
    message = (
        f"this workgroup {verb} {report.describe(address)}, which workgroup "
        f"{report.launch.workgroup_at(workgroup)} {other_verb} in `{report.other.text}`, "
        f"and {cause}"
    )
    severity: Severity = "warning" if report.code == _DOUBTFUL_HANDOFF else "error"
    return report.fault("race", message, advice, severity)


def _matrix_under_mask(report: Report) -> Fault:
    message = (
        f"an MFMA runs with {report.details[0].bit_count()} of 64 lanes active; it ignores EXEC, "
        "so the others supply stale operands"
    )
    advice = (
        "run it in uniform control flow; if its only use is a masked store, pin it with "
        'asm volatile("" : "+v"(result))'
    )
    return report.fault("hazard", message, advice, "warning")


_EXPLANATIONS: dict[str, Callable[[Report], Fault]] = {
    "register-in-flight": _register_in_flight,
    "lds-load-in-flight": _lds_load_in_flight,
    "lds-read-in-flight": _lds_read_in_flight,
    "lds-store-in-flight": _lds_race,
    "lds-race": _lds_race,
    **dict.fromkeys(_HANDOFFS, _global_race),
    "global-wave-race": _global_wave_race,
    "matrix-under-mask": _matrix_under_mask,
}
