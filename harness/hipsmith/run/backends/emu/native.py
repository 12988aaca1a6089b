"""The C++ that the emulator back end needs, compiled once for each machine."""

import functools
from collections.abc import Callable

from hipsmith import emulator, sanitizer, timing
from hipsmith.emulator.native import opcodes
from hipsmith.host.hip.library import build_libraries, load_libraries
from hipsmith.sanitizer.sanitizer import library as sanitizer_library
from hipsmith.timing.native import library as clock_library

_PARTS = {
    "emulator": emulator.build_core,
    "sanitizer": sanitizer.build,
    "clock": timing.build,
    "HIP runtime": build_libraries,
}


def build_native(progress: Callable[[str, int, int], None]) -> None:
    """Compile what the cache lacks, and load it. `progress` gets each step, files done and due."""
    for name, build in _PARTS.items():
        build(functools.partial(progress, f"compiling the {name}, once for this machine"))
    # In the fork server, this spares each worker the search through the cache.
    for load in (opcodes, sanitizer_library, clock_library, load_libraries):
        load()
