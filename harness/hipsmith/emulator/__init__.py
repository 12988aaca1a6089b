"""Decode and execute compiled gfx950 code on the CPU."""

from hipsmith.emulator.faults import Fault, Report
from hipsmith.emulator.instruction import Frame, Instruction
from hipsmith.emulator.kernel import Kernel
from hipsmith.emulator.launch import Execution, Launch, Observer
from hipsmith.emulator.memory import Allocation, Memory
from hipsmith.emulator.native import Effect, Unit, build_core, build_observer, opcode_names
from hipsmith.emulator.program import Program

__all__ = [
    "Allocation",
    "Effect",
    "Execution",
    "Fault",
    "Frame",
    "Instruction",
    "Kernel",
    "Launch",
    "Memory",
    "Observer",
    "Program",
    "Report",
    "Unit",
    "build_core",
    "build_observer",
    "opcode_names",
]
