"""Runs small HIP kernels on the emulator, on NumPy arrays and without torch."""

import struct

import numpy as np
from hipsmith.emulator import Launch, Memory, Program
from hipsmith.host import compile_kernels
from hipsmith.target import MI355X


class Undefined:
    """Marks an array argument as fresh from `torch.empty`."""

    def __init__(self, array):
        self.array = array


def _dimensions(size):
    return (*np.atleast_1d(size).tolist(), 1, 1)[:3]


class Device:
    """The kernels of one source. Declare them `extern "C"`, so that their names stay plain."""

    def __init__(self, source, flags=(), target=MI355X):
        self.memory = Memory()
        self.program = Program(compile_kernels(source, flags, target=target), self.memory)

    def prepare(self, name, *arguments, grid=1, block=64, dynamic_lds=0):
        """Arrays go by pointer, Python ints as int32 and floats as float32."""
        values = [self._argument(index, each) for index, each in enumerate(arguments)]
        kernel = self.program.kernels[name]
        return Launch(kernel, _dimensions(grid), _dimensions(block), values, dynamic_lds)

    def launch(self, name, *arguments, grid=1, block=64, dynamic_lds=0, **options):
        launch = self.prepare(name, *arguments, grid=grid, block=block, dynamic_lds=dynamic_lds)
        return launch.run(**options)

    def run(self, name, *arguments, **options):
        """Launch a kernel that must have no fault."""
        execution = self.launch(name, *arguments, **options)
        assert execution.completed and not execution.faults, execution.faults
        return execution

    def _argument(self, index, value):
        defined = not isinstance(value, Undefined)
        value = value if defined else value.array
        if isinstance(value, np.ndarray):
            address = value.ctypes.data
            known = self.memory.find(address)
            if not (defined and known):
                known = self.memory.add(address, value.nbytes, f"argument {index}", defined=defined)
                known.owner = value
            return struct.pack("<Q", address)
        if isinstance(value, np.generic):
            return value.tobytes()
        return struct.pack("<f" if isinstance(value, float) else "<i", value)
