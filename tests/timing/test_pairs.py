"""Two kernels differ in one thing: the estimate moves the right way, and `profile` says why."""

import re

import numpy as np
import pytest
from device import Device
from timing.lab import floats, line_of, timed

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL gather(const float* in, float* out, int stride) {
  const float value = in[THREAD * stride];  // the gather
  out[THREAD] = value;
}

KERNEL banks(float* out, int pitch) {
  __shared__ float tile[64 * 65];
  for (int i = threadIdx.x; i < 64 * 65; i += 256) tile[i] = i;
  __syncthreads();
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 64; ++i) sum += tile[threadIdx.x % 64 * pitch + i];  // down a column
  out[THREAD] = sum;
}

template <bool kChase>
__device__ void hops(const int* next, int* out) {
  int at = THREAD, sum = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    at = next[kChase ? at : THREAD + 4096 * i];  // a hop
    sum += at;
  }
  out[THREAD] = sum;
}
KERNEL dependent(const int* next, int* out) { hops<true>(next, out); }
KERNEL independent(const int* next, int* out) { hops<false>(next, out); }

// 96 values are live at once. They fit in 512 registers a lane, but not in 64.
__device__ __forceinline__ void juggle(const float* in, float* out) {
  float held[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) held[i] = in[64 * i + threadIdx.x];
#pragma unroll
  for (int i = 0; i < 96; ++i) asm volatile("" : "+v"(held[i]));
  float sum = 0;
#pragma unroll
  for (int i = 95; i >= 0; --i) {
    asm volatile("" : "+v"(held[i]));
    sum = sum * 0.5f + held[i];
  }
  out[THREAD] = sum;
}
KERNEL __launch_bounds__(64) roomy(const float* in, float* out) { juggle(in, out); }
KERNEL __launch_bounds__(64) __attribute__((amdgpu_waves_per_eu(8, 8)))
cramped(const float* in, float* out) { juggle(in, out); }

// 256 workgroups read 32 pieces of 64 KiB, so eight read each.
KERNEL reuse(const float4* in, float* out, int within_die) {
  const int piece = within_die ? blockIdx.x % 32 : blockIdx.x / 8;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const float4 four = in[4096 * piece + 256 * i + threadIdx.x];
    sum += four.x + four.y + four.z + four.w;
  }
  out[THREAD] = sum;
}

KERNEL scatter_add(float* sums, int step) { unsafeAtomicAdd(sums + THREAD * step, 1.0f); }

// The loads of one buffer are meant to fly while the other is used.
template <bool kCounted>
__device__ float read_older(float* buffer) {
  float value;
  if constexpr (!kCounted) return buffer[threadIdx.x];  // while the other is in flight
  asm volatile("s_waitcnt vmcnt(1)\nds_read_b32 %0, %1\ns_waitcnt lgkmcnt(0)"
               : "=v"(value) : "v"(unsigned(size_t(buffer + threadIdx.x))));
  return value;
}
template <bool kCounted>
__device__ void prefetch(const float* in, float* out, int rounds) {
  __shared__ float even[64], odd[64];
  const auto step = [&](int round, float* next, float* current) {
    __builtin_amdgcn_global_load_lds(in + round * 64 + threadIdx.x, next, 4, 0, 0);
    return read_older<kCounted>(current);
  };
  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; round += 2) {
    sum += step(round, odd, even), __builtin_amdgcn_sched_barrier(0);
    sum += step(round + 1, even, odd), __builtin_amdgcn_sched_barrier(0);
  }
  out[threadIdx.x] = sum;
}
KERNEL counted(const float* in, float* out, int rounds) { prefetch<true>(in, out, rounds); }
KERNEL drained(const float* in, float* out, int rounds) { prefetch<false>(in, out, rounds); }

typedef float float16_ __attribute__((ext_vector_type(16)));
__device__ void rescale(float16_* out, float scale, int rounds) {
  float16_ sums[4] = {};
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      sums[i] = __builtin_amdgcn_mfma_f32_32x32x2f32(i + 1, threadIdx.x, sums[i] * scale, 0, 0, 0);
    }
  }
  for (int i = 0; i < 4; ++i) out[i * 64 + threadIdx.x] = sums[i];
}
KERNEL __launch_bounds__(256, 2) in_vgprs(float16_* out, float scale) { rescale(out, scale, 40); }
KERNEL __launch_bounds__(256) in_agprs(float16_* out, float scale) { rescale(out, scale, 40); }
"""


@pytest.fixture(scope="module")
def device():
    return Device(SOURCE)


def blames(good, bad, kind, *, at=None, share=0.3):
    assert bad.time_us > good.time_us + 0.1
    assert kind not in good.advice
    assert bad.advice[kind].saving_us > share * (bad.time_us - good.time_us)
    if at:
        assert bad.advice[kind].line == line_of(SOURCE, at)


def test_coalescing(device):
    data, out = floats(2**21), floats(2**16)
    good, bad = (timed(device, "gather", data, out, n, grid=256, block=256) for n in (1, 32))
    blames(good, bad, "coalescing", at="the gather")


def test_bank_conflicts(device):
    good, bad = (timed(device, "banks", floats(2048), n, grid=8, block=256) for n in (65, 64))
    blames(good, bad, "bank-conflicts", at="down a column")


def test_dependent_loads(device):
    following, out = np.arange(4096, 9 * 4096, dtype=np.int32), np.zeros(4096, np.int32)
    good, bad = (
        timed(device, name, following, out, grid=64) for name in ("independent", "dependent")
    )
    assert (good.kernel.round_trips, bad.kernel.round_trips) == (1, 8)
    assert bad.time_us > good.time_us + 0.5
    assert "dependent-loads" not in good.advice
    assert bad.advice["dependent-loads"].saving_us == pytest.approx(
        bad.time_us - good.time_us, rel=0.2
    )


def test_a_wait_that_defeats_double_buffering(device):
    good, bad = (
        timed(device, name, floats(64 * 64), floats(64), 40) for name in ("counted", "drained")
    )
    blames(good, bad, "vmcnt-zero", at="KERNEL drained")
    assert re.search("the compiler's.*inline assembly", bad.advice["vmcnt-zero"].message)


def test_moves_to_and_from_agprs(device):
    good, bad = (
        timed(device, name, floats(4096), np.float32(0.5)) for name in ("in_vgprs", "in_agprs")
    )
    blames(good, bad, "accvgpr-moves")


def test_occupancy(device):
    data, out = floats(2**17), floats(2**17)
    good, bad = (
        timed(device, "gather", data, out, 1, grid=2048, dynamic_lds=size) for size in (0, 100_000)
    )
    blames(good, bad, "occupancy")
    assert (bad.kernel.occupancy.limited_by, bad.kernel.occupancy.rounds) == ("LDS", 8)


def test_blocks_smaller_than_a_wave(device):
    data, out = floats(2**17), floats(2**17)
    good, bad = (timed(device, "gather", data, out, 1, grid=2**17 // n, block=n) for n in (64, 8))
    assert bad.time_us > good.time_us + 0.1
    assert "idle-lanes" in set(bad.advice) - set(good.advice)


def test_spills(device):
    good, bad = (
        timed(device, name, floats(96 * 64), floats(2**16), grid=1024)
        for name in ("roomy", "cramped")
    )
    assert good.kernel.resources.spilled_vgprs == 0 < bad.kernel.resources.spilled_vgprs
    # A load is waited for before it is spilled, so most of the loss counts as dependent loads.
    blames(good, bad, "spills", share=0.15)
    assert bad.kernel.round_trips > 10 * good.kernel.round_trips


def test_a_second_launch(device):
    data, out = floats(2**14), floats(2**14)
    good, bad = (timed(device, "gather", data, out, 1, grid=256 // n, launches=n) for n in (1, 2))
    blames(good, bad, "launches")
    assert bad.time_us - good.time_us == pytest.approx(2.2, abs=0.2)


def test_reuse_within_a_die(device):
    data, out = floats(2**19), floats(2**16)
    good, bad = (timed(device, "reuse", data, out, n, grid=256, block=256) for n in (1, 0))
    assert (good.kernel.bytes.from_fabric, bad.kernel.bytes.from_fabric) == (2**21, 8 * 2**21)
    assert good.kernel.bytes.from_hbm == bad.kernel.bytes.from_hbm == 2**21
    blames(good, bad, "die-reuse")


def test_atomics_on_one_address(device):
    good, bad = (timed(device, "scatter_add", floats(2**14), n, grid=256) for n in (1, 0))
    blames(good, bad, "atomics")
