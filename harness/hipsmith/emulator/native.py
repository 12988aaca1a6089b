"""Builds and loads the C++ core, and reads its opcode table."""

import ctypes
import enum
import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hipsmith.emulator import abi
from hipsmith.target import Target
from hipsmith.toolchain import Progress, build_library

CORE_DIR = Path(__file__).with_name("core")
_FLAGS = (
    "-ffp-contract=off",  # a fused multiply-add must be the kernel's choice, not the compiler's
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fvisibility=hidden",
    "-fwrapv",
    "-mprefer-vector-width=512",
    "-Wno-psabi",
    "-Wno-c99-designator",
)


class Unit(enum.IntEnum):
    """Where an instruction executes."""

    SCALAR = 0
    BRANCH = enum.auto()
    WAIT = enum.auto()
    BARRIER = enum.auto()
    SCALAR_MEMORY = enum.auto()
    VECTOR = enum.auto()
    TRANSCENDENTAL = enum.auto()
    MATRIX = enum.auto()
    LDS = enum.auto()
    VECTOR_MEMORY = enum.auto()
    FLAT = enum.auto()


class Effect(enum.IntEnum):
    """What an instruction does to memory."""

    NONE = 0
    LOAD = enum.auto()
    STORE = enum.auto()
    ATOMIC = enum.auto()
    COMPARE_SWAP = enum.auto()
    LOAD_TO_LDS = enum.auto()
    WRITE_BACK = enum.auto()
    INVALIDATE = enum.auto()


@dataclass(frozen=True)
class Opcode:
    """A row of the table; `core/instruction.hpp` explains the signature."""

    name: str
    explicit: tuple[str, ...]  # the signature's words for the operands that the assembly shows
    implicit: tuple[str, ...]
    modifiers: frozenset[str]
    unit: Unit
    effect: Effect
    cycles: int
    address: int
    handler: int


def build_observer(
    folder: Path, progress: Progress | None = None, macros: Mapping[str, int] | None = None
) -> Path:
    """Build the C++ files under `folder` against the core's headers, largest first."""
    sources = sorted(folder.rglob("*.cpp"), key=lambda path: (-path.stat().st_size, path))
    native = os.environ.get("HIPSMITH_PORTABLE") != "1"
    flags = [*_FLAGS, *(f"-D{name}={value}" for name, value in (macros or {}).items())]
    return build_library(sources, [CORE_DIR], flags, native=native, progress=progress)


def build_core(progress: Progress | None = None) -> Path:
    """Build the core unless it is cached. The first use does this anyway, but silently."""
    return build_observer(CORE_DIR, progress)


@functools.cache
def core() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_core()))
    library.hipsmith_opcodes.restype = ctypes.POINTER(abi.Opcode)
    library.hipsmith_launch.restype = ctypes.c_void_p
    library.hipsmith_summarize.argtypes = (ctypes.c_void_p, ctypes.POINTER(abi.Summary))
    library.hipsmith_release.argtypes = (ctypes.c_void_p,)
    return library


@functools.cache
def opcodes() -> dict[tuple[str, int], Opcode]:
    """The table, by name and number of operands."""
    count = ctypes.c_uint32()
    rows = core().hipsmith_opcodes(ctypes.byref(count))
    table = (_read_row(rows[index]) for index in range(count.value))
    return {(row.name, len(row.explicit)): row for row in table}


def for_target(opcode: Opcode, target: Target) -> Opcode:
    """A row that is named after the GPU's flavour of FP8 takes the place of the plain one."""
    return opcodes().get((f"{opcode.name} {target.fp8}", len(opcode.explicit)), opcode)


def opcode_names() -> set[str]:
    """Every instruction that the emulator executes."""
    return {name.split()[0] for name, _ in opcodes() if not name.startswith("<")}


def _read_row(row: abi.Opcode) -> Opcode:
    words = row.signature.decode().split()
    implicit = tuple(word for word in words if word.lstrip("=+") in ("scc", "vcc", "exec", "m0"))
    return Opcode(
        name=row.name.decode(),
        explicit=tuple(word for word in words if word not in implicit),
        implicit=implicit,
        modifiers=frozenset(row.modifiers.decode().split()),
        unit=Unit(row.unit),
        effect=Effect(row.effect),
        cycles=row.cycles,
        address=ctypes.addressof(row),
        handler=row.execute,
    )
