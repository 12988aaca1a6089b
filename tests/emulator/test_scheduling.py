"""Waves and workgroups that wait for each other, and results that do not depend on the host."""

import numpy as np
import pytest
from device import Device
from mutant import Mutant

DEADLOCKS = {
    "a flag that nobody sets": Mutant(
        """
        __shared__ volatile int ready;
        if (t == 0) ready = 0;
        __syncthreads();
        if (t == 255 && mended) ready = 1;
        if (t < 128) while (!ready) {}  // here""",
        "waves 0, 1 waiting for a flag",
    ),
    "a flag set only after a barrier": Mutant(
        """
        __shared__ volatile int ready;
        if (t == 0) ready = 0;
        __syncthreads();
        if (t == 255 && mended) ready = 1;
        if (t < 64) while (!ready) {}  // here
        __syncthreads();  // here
        if (t == 255) ready = 1;""",
        "waves 1, 2, 3 at a barrier",
    ),
    "a wait that counts its tries": Mutant(
        "while (LOAD(zeros) != !mended) result += 1;  // here", "waiting for a flag", block=64
    ),
    "a loop with no end": Mutant(
        'for (int i = zeros[0]; i != 7 + mended; i = (i + 2) % 16) asm volatile("");',
        "a loop that never ends",
    ),
    "a grid barrier among more workgroups than fit": Mutant(
        """
        __shared__ int large[40000];
        large[t] = t;
        if (t == 0) atomicAdd(zeros, 1);
        while (LOAD(zeros) < (mended ? 256 : 257)) {}  // here
        result = large[t ^ zeros[1]];""",
        grid=257,
        block=64,
    ),
}

ORDER = """
extern "C" __global__ void tickets(int* order, int* next) {
  if (threadIdx.x % 64 == 0) order[atomicAdd(next, 1)] = 4 * blockIdx.x + threadIdx.x / 64;
}
extern "C" __global__ void last_wins(int* cells) { cells[threadIdx.x] = blockIdx.x; }
extern "C" __global__ void in_place(int* cells) { cells[64 * blockIdx.x + threadIdx.x] += 1; }
extern "C" __global__ void apart(int* cells) { cells[64 * blockIdx.x + threadIdx.x] = 1; }
extern "C" __global__ void endless(volatile int* cells) { for (long i = 0;; ++i) *cells = i; }
extern "C" __global__ void relay(int* flags) {
  __shared__ int seen;
  do {
    __syncthreads();
    if (threadIdx.x == 0) seen = ((volatile int*)flags)[blockIdx.x + 1];
    __syncthreads();
  } while (!seen);
  ((volatile int*)flags)[blockIdx.x] = seen + 1;
}
extern "C" __global__ __launch_bounds__(128) void bounded() {}
"""


@pytest.fixture
def device():
    return Device(ORDER)


@pytest.mark.parametrize("name", DEADLOCKS)
def test_deadlock(name):
    DEADLOCKS[name].check("deadlock")


def tickets(device, **options):
    order = np.zeros(64, np.int32)
    device.run("tickets", order, np.zeros(1, np.int32), grid=16, block=256, **options)
    return order.tolist()


def test_the_order_depends_on_the_seed_and_not_on_the_threads(device):
    assert tickets(device, threads=1) == tickets(device, threads=5) == list(range(64))
    first = tickets(device, seed=1, threads=1)
    assert first == tickets(device, seed=1, threads=5)
    assert first != tickets(device, seed=2)
    assert sorted(first) == list(range(64))
    assert [wave // 4 for wave in first] != sorted(wave // 4 for wave in first)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_only_independent_workgroups_stay_parallel(device, threads):
    cells = np.zeros(64 * 500, np.int32)
    assert not device.run("apart", cells, grid=500, threads=threads).ordered
    assert not device.run("in_place", cells, grid=500, threads=threads).ordered
    assert (cells == 2).all()
    assert device.run("last_wins", cells, grid=500, threads=threads).ordered
    assert (cells[:64] == 499).all()


CHAIN = """
extern "C" __global__ void chain(unsigned* cells, unsigned* total, int reach, int fault) {
  const unsigned at = 64 * blockIdx.x + threadIdx.x;
  if (blockIdx.x >= fault) __builtin_trap();
  const unsigned value = cells[at + 64 - reach] * 3 + 1;
  cells[at + 64] = value;
  atomicExch(total + 1 + blockIdx.x, atomicAdd(total, value));
}"""


@pytest.mark.parametrize("reach", [0, 1, 64])
@pytest.mark.parametrize("fault", [90, 200])
def test_running_ahead_gives_the_result_of_running_in_order(reach, fault):
    """A workgroup reads its own cells, or some that the one before it writes."""
    device, start = Device(CHAIN), np.arange(64 * 201, dtype=np.uint32)
    expected = start.copy()
    for first in range(64, 64 * (fault + 1), 64):
        expected[first : first + 64] = expected[first - reach : first - reach + 64] * 3 + 1
    outcomes = []
    for threads in (1, 2, 5):
        cells, total = start.copy(), np.zeros(201, np.uint32)
        execution = device.launch("chain", cells, total, reach, fault, grid=200, threads=threads)
        assert (cells == expected).all()
        faults = [(each.kind, each.workgroup, each.count) for each in execution.faults]
        assert faults == ([("crash", (90, 0, 0), 1)] if fault == 90 else [])
        outcomes.append((total.tolist(), execution.instructions))
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_a_workgroup_may_wait_for_a_later_one(device):
    flags = np.array([0, 0, 0, 1], np.int32)
    device.run("relay", flags, grid=3, block=128, threads=1)
    assert flags.tolist() == [4, 3, 2, 1]


def test_a_busy_endless_loop_meets_the_time_limit(device):
    execution = device.launch("endless", np.zeros(1, np.int32), grid=3, time_limit=0.05)
    assert not execution.completed
    assert {fault.kind for fault in execution.faults} == {"timeout"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"block": 2048}, "more than the 1,024 that a workgroup can have"),
        ({"block": 129}, "that __launch_bounds__ allows"),
        ({"grid": (4, 0)}, "empty"),
        ({"dynamic_lds": 163_841}, "163,841 bytes of LDS"),
        ({"grid": 2**32 - 1}, "too large"),
    ],
)
def test_a_launch_that_hardware_refuses(device, options, says):
    execution = device.launch("bounded", **options)
    (fault,) = execution.faults
    assert (execution.completed, fault.kind) == (False, "launch")
    assert says in fault.message


def test_the_largest_launch_runs(device):
    assert device.run("bounded", block=128, dynamic_lds=163_840).instructions == 2
