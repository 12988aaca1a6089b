"""A timeline of waves in the Trace Event format, which ui.perfetto.dev opens."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hipsmith.timing.figures import KernelProfile, Profile
from hipsmith.timing.native import GPU
from hipsmith.timing.stats import STATES

_LAUNCHES = 1  # the process that shows them; those of compute units follow
_GAP_US = 5.0  # between two calls

Event = dict[str, Any]


def timeline(profiles: Mapping[str, Profile]) -> dict[str, Any]:
    """The calls, by the names of their cases, one after another."""
    events: list[Event] = []
    start = 0.0
    for case, profile in profiles.items():
        for kernel in profile.kernels:
            # A launch's overhead comes first, so that its waves end when it does.
            end = start + max(kernel.added_us, kernel.running_us) + 0.001
            events.append(_slice(f"{case}: {kernel.name}", start, end, _LAUNCHES, _LAUNCHES))
            events += _waves(kernel, end - kernel.running_us - 0.001)
            start = end
        start += _GAP_US
    return {
        "traceEvents": [*_names(events), *events],
        "displayTimeUnit": "ns",
        "otherData": {"timing": "estimated"},
    }


def _waves(kernel: KernelProfile, origin: float) -> Iterator[Event]:
    labels = list(STATES.values())
    # A wave's life begins with its first state, and must come before it to enclose it.
    order = np.lexsort((kernel.spans["state"] != len(labels), kernel.spans["start"]))
    spans = kernel.spans[order].tolist()
    for start, end, workgroup, wave, unit, slot, state, instruction in spans:
        process = _LAUNCHES + 1 + unit
        where = (origin + start, origin + end, process, process * 100 + slot)
        if state == len(labels):
            yield _slice(f"workgroup {workgroup}, wave {wave}", *where)
        else:
            cost = kernel.assembly[instruction]
            details = {"instruction": cost.text, "file": cost.file, "line": cost.line}
            yield _slice(labels[state], *where) | {"args": details}


def _slice(name: str, start: float, end: float, process: int, thread: int) -> Event:
    # Perfetto counts whole nanoseconds, and drops a slice that sticks out of its parent.
    first, last = round(start * 1000), round(end * 1000)
    times = {"ts": first / 1000, "dur": (last - first) / 1000}
    return {"name": name, "ph": "X", **times, "pid": process, "tid": thread}


def _names(events: list[Event]) -> Iterator[Event]:
    tracks = sorted({(event["pid"], event["tid"]) for event in events})
    for process in sorted({process for process, _ in tracks}):
        die, unit = divmod(process - _LAUNCHES - 1, GPU.compute_units // GPU.dies)
        name = "launches" if process == _LAUNCHES else f"die {die}, compute unit {unit}"
        arguments = {"name": f"{name} (estimated)"}
        yield {"name": "process_name", "ph": "M", "pid": process, "args": arguments}
    for process, thread in tracks:
        slot, simd = divmod(thread % 100, GPU.simds)
        arguments = {"name": "kernels" if process == _LAUNCHES else f"SIMD {simd}, slot {slot}"}
        yield {"name": "thread_name", "ph": "M", "pid": process, "tid": thread, "args": arguments}
