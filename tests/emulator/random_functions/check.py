"""Runs random functions on the host and on the emulator, and compares the results' bits."""

import ctypes
import struct
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from emulator.random_functions.source import VARIABLES, WAVES, program
from hipsmith.emulator import Launch, Memory, Program
from hipsmith.errors import CannotJudgeError
from hipsmith.target import MI355X
from hipsmith.toolchain import Clang, ToolError, build_library, compile_device

_FLAGS = ("-std=c++20", "-ffp-contract=off", "-w")
_LANES = 64 * WAVES


@dataclass
class Outcome:
    disagreements: list[str] = field(default_factory=list)
    opcodes: set[str] = field(default_factory=set)  # in the compiled code
    uncompiled: set[int] = field(default_factory=set)  # seeds on which the compiler itself fails

    def add(self, other):
        self.disagreements += other.disagreements
        self.opcodes |= other.opcodes
        self.uncompiled |= other.uncompiled


def compare(seeds, levels, clang=None):
    """All of `seeds` go into one file, which is compiled once for each of `levels`."""
    expected, outcome = _host_results(program(seeds), seeds), Outcome()
    for level in levels:
        outcome.add(_compare_level(seeds, level, expected, clang or Clang.find()))
    return outcome


def _compare_level(seeds, level, expected, clang):
    outcome = Outcome()
    try:
        code = Program(compile_for_device(program(seeds), level, clang), Memory())
    except ToolError:
        if len(seeds) == 1:
            return Outcome(uncompiled=set(seeds))
        for half in (seeds[::2], seeds[1::2]):
            outcome.add(_compare_level(half, level, expected, clang))
        return outcome
    outcome.opcodes = {each.name for each in code.instructions if each.name[0] != "<"}
    for seed in seeds:
        if problem := _disagreement(code, seed, expected[seed]):
            outcome.disagreements.append(f"function {seed} at {level}: {problem}")
    return outcome


def compile_for_device(source, level, clang):
    return compile_device(
        source, [*_FLAGS, level, "-fno-crash-diagnostics"], clang=clang, target=MI355X
    )


def _inputs(seed):
    """A row for each wave and one for each lane, with many values at the ends of their ranges."""
    chance, shape = np.random.default_rng(seed), (WAVES + _LANES, VARIABLES)
    noise = chance.integers(0, 2**64, shape, np.uint64)
    shifts = chance.integers(0, 64, shape, np.uint64)
    small = chance.integers(-3, 4, shape).astype(np.uint64)
    ends = chance.choice(np.array([7, 8, 15, 16, 23, 31, 32, 63], np.uint64), shape)
    kinds = [noise, noise, noise, noise >> shifts, ~(noise >> shifts), small, (1 << ends) + small]
    values = np.choose(chance.integers(0, len(kinds), shape), kinds)
    return values[:WAVES], values[WAVES:]


def _host_results(source, seeds):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "functions.cpp")
        path.write_text(source)
        library = ctypes.CDLL(build_library([path], flags=[*_FLAGS, "-O0"], native=False))
    results = {seed: np.zeros((_LANES, VARIABLES), np.uint64) for seed in seeds}
    for seed in seeds:
        arrays = (*_inputs(seed), results[seed])
        library[f"run_function{seed}"](*(array.ctypes for array in arrays))
    return results


def _disagreement(code, seed, expected):
    arrays = *_inputs(seed), np.zeros_like(expected)
    allocations = [code.memory.add(each.ctypes.data, each.nbytes, "an array") for each in arrays]
    pointers = [struct.pack("<Q", each.address) for each in allocations]
    launch = Launch(code.kernels[f"run_function{seed}"], (WAVES, 1, 1), (64, 1, 1), pointers)
    try:
        faults = launch.run(threads=1, time_limit=10).faults
    except CannotJudgeError as error:
        return str(error)
    finally:
        for each in allocations:
            code.memory.remove(each)
    if faults:
        return faults[0].message
    for lane, variable in np.argwhere(arrays[-1] != expected)[:1]:
        got, wanted = arrays[-1][lane, variable], expected[lane, variable]
        return f"v{variable} of lane {lane} is {got:#x}, and {wanted:#x} on the host"
    return None
