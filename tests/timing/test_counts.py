"""A profile's counts against values worked out on paper."""

import dataclasses
import functools

import numpy as np
import pytest
from device import Device
from hypothesis import given, settings
from hypothesis import strategies as st
from timing.lab import floats, timed

SOURCE = r"""
#define KERNEL extern "C" __global__ void

KERNEL copy(const float4* in, float4* out) {
  const int thread = blockIdx.x * 256 + threadIdx.x;
  out[thread] = in[thread % 512];
}

KERNEL count_down() {
  asm volatile(
      "s_mov_b32 s20, 10\n"
      "again: v_add_u32 v1, v0, v0\n v_add_u32 v1, v1, v1\n v_exp_f32 v2, v0\n"
      "s_sub_u32 s20, s20, 1\n s_cmp_lg_u32 s20, 0\n s_cbranch_scc1 again"
      ::: "s20", "v1", "v2", "scc");
}

KERNEL load_at(const char* data, const unsigned* offsets, float* out) {
  const unsigned offset = offsets[threadIdx.x];
  if (offset != ~0u) out[threadIdx.x] = *reinterpret_cast<const float*>(data + offset);
}

#define READ_LDS(width, type)                                                        \
  KERNEL read_##width(int stride) {                                                  \
    type value;                                                                      \
    asm volatile("ds_read_" #width " %0, %1\n s_waitcnt lgkmcnt(0)"                  \
                 : "=v"(value) : "v"(threadIdx.x * stride));                         \
  }
typedef int int4_t __attribute__((ext_vector_type(4)));
READ_LDS(b32, int)
READ_LDS(b64, long)
READ_LDS(b128, int4_t)

KERNEL relay(const int* in, int* out) {
  __shared__ int handed;
  if (threadIdx.x == 0) handed = in[threadIdx.x + blockIdx.x];
  __syncthreads();
  if (threadIdx.x == 64) *out = in[handed + threadIdx.x];
}
"""


@functools.cache
def device():
    return Device(SOURCE)


def test_bytes_of_a_copy():
    """16 workgroups write 64 KiB. The even ones read one 4 KiB piece, the odd ones another."""
    kernel = timed(device(), "copy", floats(2048), floats(16384), grid=16, block=256).kernel
    assert dataclasses.asdict(kernel.bytes) == {
        **{"read": 65536, "minimum_read": 8192, "written": 65536, "minimum_written": 65536},
        **{"from_l2": 16 * 4096, "from_fabric": 8 * 4096, "from_hbm": 8192},
        **{"written_back": 65536, "lds": 0, "scratch": 0},
    }
    # Each of 64 waves loads 1 KiB and stores 1 KiB: 8 lines and 16 cycles each time.
    assert dataclasses.astuple(kernel.coalescing) == (1024, 1024, 2048, 0)
    assert kernel.roofline.memory_us == pytest.approx((8192 + 65536) / 8e6, abs=1e-4)
    assert (kernel.waves, kernel.round_trips) == (64, 1)


def test_instructions_of_a_loop():
    """Each of 6 waves: a move, ten rounds of six instructions, and the end."""
    kernel = timed(device(), "count_down", grid=3, block=128).kernel
    counts = {unit: count for unit, count in kernel.instructions.items() if count}
    each = {"total": 62, "scalar": 21, "vector": 20, "transcendental": 10, "branch": 11}
    assert counts == {unit: 6 * count for unit, count in each.items()}
    assert [cost.executions for cost in kernel.assembly] == [6, *[60] * 6, 6]
    assert sum(kernel.stalls.values()) == pytest.approx(1, abs=1e-3)
    assert sum(cost.share for cost in kernel.lines) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("width", "stride", "cycles", "conflicts"),
    [
        ("b32", 4, 2, 0),
        ("b32", 0, 2, 0),  # a broadcast
        ("b32", 256, 2, 2 * 31),
        ("b32", 260, 2, 0),
        ("b64", 8, 2, 0),
        ("b64", 16, 2, 2),
        ("b128", 16, 4, 0),
        ("b128", 256, 4, 4 * 15),
        ("b128", 272, 4, 0),
    ],
)
def test_bank_conflicts(width, stride, cycles, conflicts):
    kernel = timed(device(), f"read_{width}", stride, dynamic_lds=32768).kernel
    assert dataclasses.astuple(kernel.bank_conflicts) == (cycles, conflicts)
    assert kernel.bytes.lds == 64 * int(width[1:]) // 8


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.none() | st.integers(0, 2000), min_size=64, max_size=64))
def test_any_addresses(offsets):
    active = [each for each in offsets if each is not None]
    touched = {each + byte for each in active for byte in range(4)}
    table = np.array([2**32 - 1 if each is None else each for each in offsets], np.uint32)
    kernel = timed(device(), "load_at", floats(512), table, floats(64)).kernel

    assert (kernel.bytes.read, kernel.bytes.written) == (256 + 4 * len(active), 4 * len(active))
    assert kernel.bytes.minimum_read == 256 + len(touched)
    assert kernel.bytes.from_hbm == 256 + 128 * len({byte // 128 for byte in touched})


def test_round_trips_pass_through_a_barrier():
    data = np.zeros(256, np.int32)
    assert timed(device(), "relay", data, np.zeros(1, np.int32), block=128).kernel.round_trips == 2
