"""What went wrong in a launch, in words."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from hipsmith.emulator.dispatch import Dispatch
from hipsmith.emulator.instruction import Instruction
from hipsmith.emulator.memory import Allocation

Severity = Literal["error", "warning"]

_NEAR = 2 << 20  # bytes; an address further from every allocation is not blamed on the nearest


@dataclass(frozen=True)
class Fault:
    """A finding before its source lines are mapped to the file that the user edits."""

    kind: str
    severity: Severity
    message: str
    advice: str | None = None
    kernel: str | None = None  # mangled
    instruction: Instruction | None = None
    workgroup: tuple[int, int, int] | None = None
    wave: int | None = None
    lane: int | None = None
    count: int = 1
    other: Instruction | None = None  # a second instruction, whose text the message quotes
    address: int | None = None  # of an access outside every allocation


@dataclass(frozen=True)
class Report:
    """A fault as the C++ side logs it: a code, a place and three numbers."""

    launch: Dispatch
    allocations: Sequence[Allocation]
    code: str
    instruction: Instruction
    other: Instruction | None
    workgroup: int
    wave: int
    lane: int
    count: int
    details: tuple[int, ...]

    def fault(self, kind: str, message: str, advice: str, severity: Severity = "error") -> Fault:
        return Fault(
            kind,
            severity,
            message,
            advice,
            self.launch.kernel.name,
            self.instruction,
            self.launch.workgroup_at(self.workgroup),
            self.wave,
            self.lane,
            self.count,
            self.other,
        )

    def nearest(self, address: int) -> Allocation:
        """Overruns are likelier than underruns, so what lies before the address counts nearer."""
        return min(
            self.allocations,
            key=lambda each: each.distance(address) * (1 if each.address <= address else 16),
        )

    def describe(self, address: int) -> str:
        allocation = self.nearest(address)
        return f"byte {address - allocation.address:,} of {allocation.name}"


def fold(faults: Iterable[Fault]) -> list[Fault]:
    """Merge faults of one kind at one place in the source, as an unrolled loop repeats them."""
    folded: dict[object, Fault] = {}
    for fault in faults:
        place = fault.instruction and (fault.instruction.frames or fault.instruction.index)
        key = fault.kind, fault.advice, fault.kernel, place
        first = folded.get(key)
        folded[key] = replace(first, count=first.count + fault.count) if first else fault
    return list(folded.values())


def _access(report: Report) -> str:
    _, size, direction = report.details
    return f"{size}-byte {('read', 'write', 'atomic')[direction]}"


def _beyond(offset: int, size: int, limit: int) -> str:
    if offset < 0:
        return f"starts {-offset:,} bytes before"
    return f"reaches {offset + size - limit:,} bytes past the end of"


def _outside_global(report: Report) -> Fault:
    address, size, _ = report.details
    allocation = report.nearest(address)
    if allocation.distance(address) > _NEAR:
        message = f"{_access(report)} at {address:#x}, far from every allocation"
        advice = "check the pointer and its index; on a GPU this is a memory fault"
    else:
        where = _beyond(address - allocation.address, size, allocation.size)
        message = f"{_access(report)} {where} {allocation.name} ({allocation.size:,} bytes)"
        advice = "guard or clamp the index, or use a buffer access whose range covers the tensor"
    return replace(report.fault("out-of-bounds", message, advice), address=address)


def _outside(space: str, limit: int, advice: str, report: Report) -> Fault:
    offset, size, _ = report.details
    where = _beyond(offset - (offset >> 31 << 32), size, limit)
    message = f"{_access(report)} {where} {space} ({limit:,} bytes)"
    return report.fault("out-of-bounds", message, advice)


def _outside_lds(report: Report) -> Fault:
    advice = "check the index against the __shared__ array, or the launch's dynamic size"
    return _outside("the workgroup's LDS", report.launch.lds_bytes, advice, report)


def _tolerated(fault: Fault) -> Fault:
    """The sanitizer adds an error if the value is used."""
    advice = f"this is harmless only while the value is never used; {fault.advice}"
    return replace(fault, severity="warning", advice=advice)


def _waves(report: Report) -> str:
    numbers = [str(wave) for wave in range(16) if report.details[0] >> wave & 1]
    return f"wave {numbers[0]}" if len(numbers) == 1 else f"waves {', '.join(numbers)}"


def _deadlock(report: Report) -> Fault:
    if report.instruction.name == "s_barrier":
        doing = "at a barrier that another wave never reaches"
    elif report.instruction.polls:
        doing = "waiting for a flag that nothing will set"
    else:
        doing = "in a loop that never ends"
    advice = (
        "check who should end this wait; another workgroup can only if both fit on the GPU at once"
    )
    fault = report.fault("deadlock", f"no wave can progress: {_waves(report)} {doing}", advice)
    return replace(fault, count=1)


def _time_limit(report: Report) -> Fault:
    message = f"the kernel was still running at the time limit, with {_waves(report)} here"
    advice = "look for an endless loop, or raise --timeout if the kernel is only slow"
    return replace(report.fault("timeout", message, advice), count=1)


EXPLANATIONS: dict[str, Callable[[Report], Fault]] = {
    "outside-global": _outside_global,
    "outside-lds": _outside_lds,
    "over-read": lambda report: _tolerated(_outside_global(report)),
    "lds-over-read": lambda report: _tolerated(_outside_lds(report)),
    "outside-scratch": lambda report: _outside(
        "the lane's scratch memory",
        report.launch.kernel.scratch_bytes,
        "check the index against the local array",
        report,
    ),
    "input-modified": lambda report: report.fault(
        "input-modified",
        f"the kernel writes to an input, at {report.describe(report.details[0])}",
        "allocate the output: a benchmark passes the same inputs to every call",
        "warning",
    ),
    "range-check-doubt": lambda report: report.fault(
        "hazard",
        "a buffer access is out of range only if its scalar offset counts, which is disputed",
        "put the offset in the lanes' own offset where the range check must see it",
        "warning",
    ),
    "deadlock": _deadlock,
    "time-limit": _time_limit,
    "trap": lambda report: report.fault(
        "crash", "the kernel trapped", "look for a failed assert, abort() or __builtin_trap()"
    ),
    "wild-jump": lambda report: report.fault(
        "crash",
        f"a jump to {report.details[0]:#x}, where there is no instruction",
        "check the function pointer, and the stack for an overrun",
    ),
    "ran-off-end": lambda report: report.fault(
        "crash",
        "a wave ran past its function's last instruction",
        "look for undefined behaviour, such as a missing return",
    ),
}
