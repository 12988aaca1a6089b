"""Host memory is protected with or without the sanitizer."""

import numpy as np
import pytest
from device import Device
from hypothesis import given, settings
from hypothesis import strategies as st

SOURCE = """
extern "C" __global__ void fill(int* cells, long first, long step) {
  cells[first + step * threadIdx.x] = 1;
}
extern "C" __global__ void trap(int* cells) { if (cells[0] == 0) __builtin_trap(); }
extern "C" __global__ void call(void (**function)()) { (*function)(); }
"""


@pytest.fixture(scope="module")
def device():
    return Device(SOURCE)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(first=st.integers(-200, 200) | st.integers(-(2**40), 2**40), step=st.integers(-3, 3))
def test_a_store_lands_inside_its_allocation_or_is_reported(device, first, step):
    whole = np.zeros(3000, np.int32)
    inner = whole[1000:1100]
    execution = device.launch("fill", inner, np.int64(first), np.int64(step))
    device.memory.remove(device.memory.find(inner.ctypes.data))

    wanted = {first + step * lane for lane in range(64)}
    inside = {index for index in wanted if 0 <= index < 100}
    assert set(np.flatnonzero(whole) - 1000) == inside
    assert [fault.kind for fault in execution.faults] == ["out-of-bounds"] * (wanted != inside)


def test_a_write_to_an_input_is_made_with_a_warning():
    device, cells = Device(SOURCE), np.zeros(64, np.int32)
    launch = device.prepare("fill", cells, np.int64(0), np.int64(1))
    device.memory.find(cells.ctypes.data).read_only = True
    (fault,) = launch.run().faults
    assert (fault.kind, fault.severity) == ("input-modified", "warning")
    assert fault.instruction.frames[0].line == 3
    assert cells.all()


@pytest.mark.parametrize(("kernel", "says"), [("trap", "trapped"), ("call", "a jump to 0x0")])
def test_a_crash_stops_the_launch(kernel, says):
    execution = Device(SOURCE).launch(kernel, np.zeros(2, np.int32), grid=3)
    (fault,) = execution.faults
    assert (execution.completed, fault.kind, fault.workgroup) == (False, "crash", (0, 0, 0))
    assert says in fault.message
