"""The prebuilt kernels that a library such as aiter ships.

AMD writes them by hand for one GPU, and leaves out waits that its timing makes needless. They run
on the server as they are, so a missing wait in one is no fault of the submission that calls it.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hipsmith.emulator import Fault
from hipsmith.toolchain import DeviceCode

_TIMING_KINDS = ("race", "missing-wait", "hazard")
_ADVICE = (
    "the library ships this kernel, which counts on the GPU's timing; there is nothing to mend"
)


def with_vendor_timing(
    faults: list[Fault], code: DeviceCode, checkouts: Sequence[Path]
) -> list[Fault]:
    """If one of `checkouts` holds this code object, each kind of timing fault is one warning."""
    of_timing = {fault.kind: fault for fault in faults if fault.kind in _TIMING_KINDS}
    if (
        code.compiled
        or not of_timing
        or not any(_holds(each, code.code_object) for each in checkouts)
    ):
        return faults
    warnings = [replace(each, severity="warning", advice=_ADVICE) for each in of_timing.values()]
    return [*(fault for fault in faults if fault.kind not in _TIMING_KINDS), *warnings]


@functools.cache
def _holds(checkout: Path, code_object: bytes) -> bool:
    alike = (file for file in checkout.rglob("*.co") if file.stat().st_size == len(code_object))
    return any(file.read_bytes() == code_object for file in alike)
