"""One built extension's device code in the emulator, and its faults at the user's lines."""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path

from hipsmith.emulator import Fault, Instruction, Program
from hipsmith.host.build.places import Place, Places, is_library
from hipsmith.results.record import Finding
from hipsmith.toolchain.host import demangle

_GRID_BARRIER = "_Z21hipsmith_grid_barrierIN8hipsmith11GridBarrierEE"
# Why each of our headers traps, as HIP's does.
_HEADER_CHECKS = {
    "wave_sync.h": (
        "the mask of a _sync function does not name exactly the lanes that call it, so HIP traps",
        "a full wave's mask is ~0ull; in divergent code pass __activemask(), or drop the _sync",
    ),
    "hip_fp8.h": (
        "the FP8 format is another GPU's, so HIP traps",
        "gfx950 has only __HIP_E4M3 and __HIP_E5M2, and gfx942 only the _FNUZ formats",
    ),
    "hip_cooperative_groups.h": (
        "the grid synchronises, but the kernel was not launched cooperatively",
        "launch it with hipLaunchCooperativeKernel",
    ),
}


@dataclass(frozen=True)
class DeviceModule:
    program: Program
    sources: Places | None  # None for a code object that came without source

    def announce_launch(self, *, cooperative: bool) -> None:
        """Tell the grid's barrier, if the code has one, whether it may be used."""
        if _GRID_BARRIER in self.program.code.elf.objects:
            ctypes.c_uint32.from_address(self.program.symbol(_GRID_BARRIER)[0]).value = cooperative

    def place(
        self, instruction: Instruction | None, *, innermost: bool = False, in_headers: bool = False
    ) -> Place | None:
        """The kernel's line, even if that only calls into a header, unless `in_headers`."""
        if instruction is None or self.sources is None:
            return None
        # Some instructions have no line of their own, such as the waits that the compiler adds.
        instructions = self.program.instructions
        nearby = (
            *instructions[instruction.index :][:16],
            *instructions[: instruction.index][:-17:-1],
        )
        for each in nearby:
            whole = innermost or in_headers
            frames = each.frames if whole else self.sources.without_headers(each.frames)
            if each.statement.function == instruction.statement.function and (
                place := self.sources.place_instruction(frames, each.text, innermost=innermost)
            ):
                return place
        return None

    def finding(self, fault: Fault, otherwise: Place) -> Finding:
        # A hazard lies in the very instructions, so it is mended where they are written.
        is_local = fault.kind == "hazard" and _is_in_one_function(fault)
        file, line = self.place(fault.instruction, innermost=is_local) or otherwise
        message, advice = _header_check(fault) or (fault.message, fault.advice)
        trap = _trap_line(fault)
        if trap and self.sources and (reason := self.sources.comment(*trap)):
            message += f": {reason}"
        inner = self.place(fault.instruction, innermost=is_local or bool(trap), in_headers=True)
        if inner and inner.file != file:
            message += f" (inside {Path(inner.file).name}:{inner.line})"
        if other := self.place(fault.other, innermost=is_local):
            message += f" (the other is at {Path(other.file).name}:{other.line})"
        return Finding(
            fault.kind,
            fault.severity,
            message,
            file,
            line,
            advice=advice,
            kernel=fault.kernel and kernel_name(fault.kernel),
            instruction=fault.instruction.text if fault.instruction else None,
            workgroup=fault.workgroup,
            wave=fault.wave,
            lane=fault.lane,
            count=fault.count,
        )


def kernel_name(symbol: str) -> str:
    """As the source spells it, without the parameters."""
    name = demangle(symbol).replace("(anonymous namespace)::", "").removeprefix("void ")
    depth = 0
    for mark in re.finditer(r"[<>(]", name):
        if mark[0] == "(" and depth == 0:
            return name[: mark.start()]
        depth += {"<": 1, ">": -1, "(": 0}[mark[0]]
    return name


def _trap_line(fault: Fault) -> tuple[str, int] | None:
    trap = fault.instruction
    return trap.frames[0] if trap and trap.name == "s_trap" and trap.frames else None


def _header_check(fault: Fault) -> tuple[str, str] | None:
    trap = _trap_line(fault)
    return _HEADER_CHECKS.get(Path(trap[0]).name) if trap and is_library(trap[0]) else None


def _is_in_one_function(fault: Fault) -> bool:
    """Whether its instructions come from one statement, as those of one `asm` do."""
    first, second = fault.instruction, fault.other
    return first is not None and second is not None and first.frames == second.frames
