"""The C++ that the emulator back end needs, compiled once for each machine."""

import functools
from collections.abc import Callable

from hipsmith import emulator, sanitizer, timing
from hipsmith.host.hip.library import build_libraries

_PARTS = {
    "emulator": emulator.build_core,
    "sanitizer": sanitizer.build,
    "clock": timing.build,
    "HIP runtime": build_libraries,
}


def build_native(progress: Callable[[str, int, int], None]) -> None:
    """Compile what the cache lacks. `progress` gets each step, and its files done and due."""
    for name, build in _PARTS.items():
        build(functools.partial(progress, f"compiling the {name}, once for this machine"))
