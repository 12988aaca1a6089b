"""What the runtime and the firmware hand a kernel: its argument segment and first scalars."""

import struct

import numpy as np

from hipsmith.emulator.dispatch import Dispatch
from hipsmith.emulator.kernel import Kernel
from hipsmith.emulator.memory import GARBAGE, Allocation
from hipsmith.errors import CannotJudgeError

_PACKET_BYTES = 64
_SLACK = 64  # the compiler may widen a scalar load past the last argument
_DEFAULT_MODE = 0x3F0  # round to nearest even, keep denormals, treat NaNs as IEEE 754 does
_FREE_MODE_BITS = 0x330 | 1 << 23  # those of `Mode` in the core
_DISPATCH_POINTER, _ARGUMENT_POINTER = 1, 3
_USER_SCALARS = (4, 2, 2, 2, 2, 2, 1)  # registers for each bit of the descriptor's properties

# Services of the runtime that nothing here provides. Each gets addresses at which there is no
# memory, so that a kernel which does use one is told from a kernel with a wild pointer.
_SERVICES = {
    "hidden_hostcall_buffer": "calls to the host, for printf or assert in prebuilt code",
    "hidden_printf_buffer": "the buffer for printf in prebuilt code",
    "hidden_heap_v1": "the heap for malloc in prebuilt code",
    "hidden_multigrid_sync_arg": "the state for grid.sync() in prebuilt code",
    "hidden_queue_ptr": "the runtime's queue",
}
_FIRST_SERVICE, _SERVICE_BYTES = 3 << 60, 1 << 32
_SERVICE_ADDRESSES = {
    name: _FIRST_SERVICE + number * _SERVICE_BYTES for number, name in enumerate(_SERVICES)
}


def service_at(address: int) -> str | None:
    spans = _SERVICE_ADDRESSES.items()
    return next((_SERVICES[name] for name, at in spans if 0 <= address - at < _SERVICE_BYTES), None)


def initial_mode(kernel: Kernel) -> int:
    """The MODE register, gathered from the descriptor's fields."""
    fields = kernel.descriptor.rsrc1
    clamps_nan, ieee, saturates = (fields >> bit & 1 for bit in (21, 23, 26))
    mode = fields >> 12 & 0xFF | clamps_nan << 8 | ieee << 9 | saturates << 23
    if (mode ^ _DEFAULT_MODE) & ~_FREE_MODE_BITS:
        raise CannotJudgeError(
            f"the emulator lacks the floating-point mode of {kernel.name}: it needs "
            "rounding to nearest, and denormals in f16 and f64"
        )
    return mode


class Kernarg:
    """The dispatch packet and the arguments, in one block of memory."""

    def __init__(self, dispatch: Dispatch) -> None:
        kernel, grid, block = dispatch.kernel, dispatch.grid, dispatch.block
        self._kernel, self._segment = kernel, _argument_segment(dispatch)
        work_items = (groups * size for groups, size in zip(grid, block, strict=True))
        sizes = kernel.scratch_bytes, dispatch.lds_bytes
        packet = struct.pack("<4x3H2x5I", *block, *work_items, *sizes).ljust(_PACKET_BYTES, b"\0")
        storage = np.frombuffer(packet + self._segment, np.uint8).copy()
        self.allocation = Allocation(
            storage.ctypes.data, storage.size, "the kernel's arguments", owner=storage
        )

    def user_scalars(self) -> bytes:
        descriptor, packet = self._kernel.descriptor, self.allocation.address
        pointers = {_DISPATCH_POINTER: packet, _ARGUMENT_POINTER: packet + _PACKET_BYTES}
        enabled = b"".join(
            pointers.get(bit, 0).to_bytes(4 * count, "little")
            for bit, count in enumerate(_USER_SCALARS)
            if descriptor.properties >> bit & 1
        )
        size = 4 * (descriptor.rsrc2 >> 1 & 0x1F)
        return (enabled + self._segment[descriptor.preloaded]).ljust(size, b"\0")[:size]


def _argument_segment(dispatch: Dispatch) -> bytes:
    kernel, grid, block, given = dispatch.kernel, dispatch.grid, dispatch.block, dispatch.arguments
    segment = bytearray(kernel.argument_bytes + _SLACK)
    if isinstance(given, bytes):
        # Past the end of a buffer that is too short, the runtime copies whatever lies there.
        size = max((each.offset + each.size for each in kernel.arguments), default=0)
        taken = given[: kernel.argument_bytes].ljust(size, bytes([GARBAGE]))
        segment[: len(taken)] = taken
    else:
        for argument, value in zip(kernel.arguments, given, strict=True):
            if len(value) != argument.size:
                raise ValueError(
                    f"{kernel.name} takes {argument.size} bytes at offset {argument.offset}"
                )
            segment[argument.offset : argument.offset + argument.size] = value

    hidden = {
        **{f"hidden_block_count_{axis}": count for axis, count in zip("xyz", grid, strict=True)},
        **{f"hidden_group_size_{axis}": size for axis, size in zip("xyz", block, strict=True)},
        **_SERVICE_ADDRESSES,
        "hidden_grid_dims": 3,
        "hidden_dynamic_lds_size": dispatch.dynamic_lds,
    }
    for offset, size, kind in kernel.all_arguments:
        if kind.startswith("hidden_"):
            segment[offset : offset + size] = hidden.get(kind, 0).to_bytes(size, "little")
    return bytes(segment)
