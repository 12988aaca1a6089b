"""The estimate: its floor, its limits, what it must not depend on, and waves that wait."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from device import Device
from hipsmith.errors import CannotJudgeError
from hipsmith.results.noise import Time, ratio
from hipsmith.timing import Clock, Model, clock
from hipsmith.timing.model import constants, scenario_names
from hipsmith.timing.recording import Recording, estimate_all
from timing.lab import floats, timed

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
typedef int int8_t_ __attribute__((ext_vector_type(8)));
typedef float float4_t __attribute__((ext_vector_type(4)));

KERNEL empty() {}

KERNEL sum(const float4* in, float* out, int rounds) {
  float total = 0;
#pragma unroll 8
  for (int i = 0; i < rounds; ++i) {
    const float4 four = in[i * gridDim.x * blockDim.x + THREAD];
    total += four.x + four.y + four.z + four.w;
  }
  out[THREAD] = total;
}

KERNEL sum_nt(const float4_t* in, float* out, int rounds) {
  float4_t total = {};
#pragma unroll 8
  for (int i = 0; i < rounds; ++i) {
    total += __builtin_nontemporal_load(in + i * gridDim.x * blockDim.x + THREAD);
  }
  out[THREAD] = total.x + total.y + total.z + total.w;
}

KERNEL multiply(float4_t* out, int rounds) {
  float4_t sums = {};
  const int8_t_ codes = int(threadIdx.x);
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      sums = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(codes, codes, sums, 4, 4, 0, codes[0],
                                                              0, codes[0]);
    }
  }
  out[THREAD] = sums;
}

__device__ void work(int rounds) {
  for (int i = 0; i < rounds; ++i) asm volatile("s_sleep 15");  // 960 cycles, or 0.4 µs
}

// One wave hands `items` pieces of work to another, and counts them in LDS.
KERNEL pipeline(int items, int making, int using_up) {
  __shared__ volatile int made;
  if (threadIdx.x == 0) made = 0;
  __syncthreads();
  for (int item = 1; item <= items; ++item) {
    if (threadIdx.x < 64) {
      while (made < item) {}
      work(using_up);
    } else {
      work(making);
      made = item;
    }
  }
}

// The first workgroup waits for the last, which is on another die.
KERNEL hand_over(int* flag, int rounds) {
  if (blockIdx.x == 0) {
    while (!__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {}
    work(rounds);
  } else if (blockIdx.x == gridDim.x - 1) {
    work(rounds);
    __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
}

// Each workgroup draws `tickets` numbers and works after each. The last number means more work.
KERNEL draw(int* counter, int tickets) {
  if (blockIdx.x == 0) work(10);
  for (int i = 0; i < tickets; ++i) {
    int number = 0;
    if (threadIdx.x == 0) number = atomicAdd(counter, 1);
    work(__builtin_amdgcn_readfirstlane(number) == gridDim.x * tickets - 1 ? 10 : 1);
  }
}

KERNEL sleep(int count) {
  for (int i = 0; i < count; ++i) __builtin_amdgcn_s_sleep(127);
}

KERNEL cycles(int count) {
  const auto start = __builtin_amdgcn_s_memtime();
  while (__builtin_amdgcn_s_memtime() - start < count) __builtin_amdgcn_s_sleep(4);
}

KERNEL real_time(int count) {
  const auto end = __builtin_amdgcn_s_memrealtime() + count;
  while (__builtin_amdgcn_s_memrealtime() < end) {}
}

KERNEL stopwatch(long* out, int rounds) {
  long total = 0;
  for (int i = 0; i < rounds; ++i) total += __builtin_amdgcn_s_memtime(), work(1);
  out[THREAD] = total;
}

KERNEL wild() { *reinterpret_cast<volatile int*>(64) = 1; }
"""
ROUND_US = (960 + Model().values["branch_cycles"]) / 2400  # of `work`


@pytest.fixture(scope="module")
def device():
    return Device(SOURCE)


def test_the_floors_are_the_published_ones(device):
    assert Clock().estimate().time_us == 4.36
    assert timed(device, "empty", block=1).time_us == pytest.approx(5.8, rel=0.07)


def test_a_long_read_runs_at_the_bandwidth_of_hbm(device):
    data, out = floats(2**23), floats(2**17)
    short, long = (timed(device, "sum", data, out, n, grid=512, block=256) for n in (8, 16))
    values = Model().values
    rate = 2**24 / (long.kernel.running_us - short.kernel.running_us) / 1e6
    assert rate == pytest.approx(values["hbm_tb_s"] / (1 + values["dirty_share"]), rel=0.05)


def test_only_the_first_plain_loads_push_out_the_lines_of_the_flush(device, monkeypatch):
    def read_us(name):
        watch = Clock()
        device.run(name, floats(2**23), floats(2**17), 16, grid=512, block=256, observers=[watch])
        return watch.estimate()

    values = Model().values
    whole_us = 2**25 / values["hbm_tb_s"] / 1e6
    plain, nt = read_us("sum"), read_us("sum_nt")
    saved = whole_us * (values["dirty_share"] - values["nt_dirty_share"])
    assert plain.time_us - nt.time_us == pytest.approx(saved, rel=0.1)
    assert (plain.untested, nt.untested) == ([], ["long runs of nt loads"])
    assert nt.margin_us > plain.margin_us

    monkeypatch.setattr(clock, "CACHES", replace(clock.CACHES, infinity_cache_bytes=2**23))
    saved = 0.75 * whole_us * values["dirty_share"]
    assert plain.time_us - read_us("sum").time_us == pytest.approx(saved, rel=0.1)


def test_a_simd_does_one_mfma_in_16_cycles(device):
    """Eight waves put two on each SIMD of one compute unit."""
    short, long = (timed(device, "multiply", floats(2048), n, block=512).kernel for n in (10, 85))
    assert long.running_us - short.running_us == pytest.approx(2 * 75 * 8 * 16 / 2400, rel=0.05)


def test_threads_schedule_and_host_addresses_change_nothing(device):
    estimates = []
    for threads, seed, shift in [(1, None, 0), (2, None, 4), (5, 7, 20)]:
        watch = Clock()
        arguments = floats(2**19 + 32)[shift:], floats(2**16 + 32)[shift:], 2
        device.run(
            "sum", *arguments, grid=200, block=256, observers=[watch], threads=threads, seed=seed
        )
        estimates.append(watch.estimate(threads=threads))
    assert estimates[0] == estimates[1] == estimates[2]


def test_scenarios_follow_a_replay_of_the_whole_chip(device):
    watch = timed(device, "sum", floats(2**21), floats(2**17), 4, grid=512, block=256).clock
    estimate = watch.estimate()
    unmeasured = [name for name, each in constants().items() if each.is_unmeasured]
    assert list(estimate.scenarios_us) == [each for n in unmeasured for each in scenario_names(n)]
    for name, values in Model().scenarios().items():
        exact = watch.estimate(Model(values), scenarios=False).time_us
        assert estimate.scenarios_us[name] == pytest.approx(exact, rel=0.02), name
    assert estimate.scenarios_us["hbm_tb_s halved"] > estimate.time_us + 1


def test_a_second_launch_finds_its_data_in_the_infinity_cache(device):
    profile = timed(device, "sum", floats(2**16), floats(2**14), 1, grid=256, launches=2).profile
    assert [kernel.bytes.from_hbm for kernel in profile.kernels] == [2**18, 0]


@pytest.mark.parametrize("rounds", [(10, 5), (5, 10)])
def test_a_spin_lasts_until_its_write_and_counts_once(device, rounds):
    """Ten items pass through a stage of 4 µs and one of 2 µs, which overlap."""
    runs = [timed(device, "pipeline", 10, *rounds, block=128, seed=n).kernel for n in (None, 1, 2)]
    assert runs[0].running_us == pytest.approx((10 * 10 + 5) * ROUND_US, rel=0.1)
    assert runs[0].stalls["spinning"] > 0.02
    assert len({each.instructions["lds"] for each in runs}) == 1


def test_a_flag_is_heard_on_another_die(device):
    result = timed(device, "hand_over", np.zeros(1, np.int32), 25, grid=4)
    assert result.kernel.running_us == pytest.approx(2 * 10 + 2, rel=0.1)


def test_the_last_to_arrive_waits_for_the_slowest(device):
    kernel = timed(device, "draw", np.zeros(1, np.int32), 1, grid=64).kernel
    assert kernel.running_us == pytest.approx(2 * 10 * ROUND_US + 1, abs=1)


def test_workgroups_that_share_a_counter_still_run_together(device):
    kernel = timed(device, "draw", np.zeros(1, np.int32), 4, grid=64).kernel
    assert kernel.running_us < 12  # one after another, they would take over 100 µs


def test_a_ranking_that_rests_on_a_guess_is_too_close_to_call(device):
    def time(name, *arguments, **options):
        estimate = timed(device, name, *arguments, **options).clock.estimate()
        return Time(estimate.time_us, scenarios_us=estimate.scenarios_us, estimated=True)

    reading = time("sum", floats(2**22), floats(2**17), 8, grid=512, block=256)
    rounds = round((reading.mean_us - 3.5) * 2400 / 256)  # of 2 × 8 MFMAs, to take about as long
    computing, longer = (time("multiply", floats(2048), n * rounds, block=512) for n in (1, 4))
    assert ratio(computing, reading, 0).verdict == "too close to call"
    assert ratio(longer, reading, 0).verdict == "slower"


@pytest.mark.parametrize(
    ("name", "count", "expected_us"),
    [("sleep", 10, 10 * 127 * 64 / 2400), ("cycles", 48_000, 20), ("real_time", 3000, 30)],
)
def test_a_wait_takes_its_time(device, name, count, expected_us):
    idle, waiting = (timed(device, name, n).kernel.running_us for n in (0, count))
    assert waiting - idle == pytest.approx(expected_us, rel=0.03)


def test_work_between_two_reads_of_the_clock_is_kept(device):
    few, many = (timed(device, "stopwatch", np.zeros(64, np.int64), n).kernel for n in (1, 11))
    assert many.running_us - few.running_us == pytest.approx(10 * 0.4, rel=0.1)


def test_a_recording_replays_as_its_call_does(device):
    clocks = [
        timed(
            device, "sum", floats(2**19 + 32)[shift:], floats(2**16), 2, grid=200, block=256
        ).clock
        for shift in (0, 32)
    ]
    clocks.append(timed(device, "draw", np.zeros(1, np.int32), 1, grid=64, launches=2).clock)
    recordings = [pickle.loads(pickle.dumps(Recording.of(each))) for each in clocks]
    assert recordings[0] == recordings[1]
    model = Model({"hbm_ns": 700})
    replayed = estimate_all(recordings, model, scenarios=True, threads=2)
    assert replayed == [each.estimate(model) for each in clocks]


def test_a_synchronize_is_charged(device):
    result = timed(device, "empty")
    result.clock.synchronized, wait = True, Model().values["synchronize_us"]
    assert result.clock.estimate().time_us == pytest.approx(result.time_us + wait)


def test_a_stopped_kernel_has_no_time(device):
    watch = Clock()
    assert not device.launch("wild", observers=[watch]).completed
    with pytest.raises(CannotJudgeError, match="stopped"):
        watch.estimate()


@pytest.mark.parametrize(("grid", "rounds"), [(2, 50_000), (16_384, 8)])
def test_a_launch_past_the_budget_is_timed_from_a_sample(device, monkeypatch, grid, rounds):
    def run(threads):
        watch = Clock()
        options = {"grid": grid, "block": 1024 if grid > 2 else 64, "threads": threads}
        device.run("sleep", rounds, observers=[watch], **options)
        return watch.estimate(), watch.traces[0].summary.bytes

    whole, size = run(2)
    monkeypatch.setattr(clock, "TRACE_BUDGET", 0)
    monkeypatch.setattr(clock, "SMALLEST_BUDGET", size // 3)
    (sampled, kept), (again, _) = run(1), run(3)
    assert kept <= size // 3
    assert sampled == again
    assert "timed from a sample" in sampled.untested[0]
    assert sampled.time_us == pytest.approx(whole.time_us, rel=0.01)
