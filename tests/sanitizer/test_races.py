import pytest
from mutant import Mutant

IN_LDS = {
    "read before the barrier": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = in[t];
        if (mended) __syncthreads();
        result = tile[255 - t];  // here""",
        "nothing orders the two",
    ),
    "next round overwrites the tile": Mutant(
        """
        __shared__ float tile[256];
        for (int round = 0; round < 2 + zeros[0]; ++round) {
          tile[t] = in[t] + round;
          __syncthreads();
          result += tile[255 - t];  // here
          if (mended) __syncthreads();
        }"""
    ),
    "two waves write one byte": Mutant(
        """
        __shared__ char bytes[256];
        bytes[mended ? t : t % 64] = t;  // here
        __syncthreads();
        result = bytes[t % 64];"""
    ),
    "a bare barrier does not wait for stores": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = in[t];
        if (mended) WAIT("lgkmcnt(0)");
        asm volatile("s_barrier" ::: "memory");
        result = tile[255 - t];  // here""",
        "may not be complete at the barrier",
    ),
    "a bare barrier does not wait for reads": Mutant(
        """
        __shared__ float tile[64];
        if (t < 64) tile[t] = -1;
        __syncthreads();
        asm volatile("ds_read_b32 %0, %1" : "=v"(result) : "v"(int(size_t(tile + t % 64))));
        if (mended) WAIT("lgkmcnt(0)");
        asm volatile("s_barrier" ::: "memory");
        if (t >= 64) tile[t - 64] = t;  // here
        asm volatile("s_waitcnt lgkmcnt(0)" : "+v"(result) :: "memory");""",
        "may still be reading it",
        block=128,
    ),
    "a store is silent only in the first workgroups": Mutant(
        """
        __shared__ volatile float tile[64];
        if (t < 64) tile[t] = 0;
        __syncthreads();
        if (t < 64) tile[t] = mended ? 0 : blockIdx.x / 3;
        result = tile[63 - t % 64];  // here""",
        grid=4,
    ),
    "total read while others still add": Mutant(
        """
        __shared__ float total[64];
        if (t < 64) total[t] = 0;
        __syncthreads();
        atomicAdd(&total[t % 64], in[t]);
        if (mended) __syncthreads();
        if (t >= 192) result = total[t % 64];  // here"""
    ),
    "zeroed with no barrier before the atomics": Mutant(
        """
        __shared__ float total[64];
        if (t < 64) total[t] = 0;
        if (mended) __syncthreads();
        atomicAdd(&total[t % 64], in[t]);  // here
        __syncthreads();
        result = total[t % 64];"""
    ),
    "a maximum that is read too soon": Mutant(
        """
        __shared__ int most;
        if (t == 0) most = 0;
        __syncthreads();
        atomicMax(&most, t);
        if (mended) __syncthreads(); else asm volatile("" ::: "memory");
        if (most == t) zeros[0] = t;  // here"""
    ),
    "only a late workgroup departs from the others": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = in[t];
        __syncthreads();
        result = tile[255 - t];  // here
        if (mended || blockIdx.x < 5) __syncthreads();
        ((volatile float*)tile)[t] = 0;""",
        grid=7,
    ),
    "a volatile broadcast": Mutant(
        """
        __shared__ volatile float scale;
        if (t == 0) scale = in[0];
        if (mended) __syncthreads();
        result = scale;  // here"""
    ),
    "flag raised before the data": Mutant(
        """
        __shared__ volatile int ready;
        __shared__ volatile float tile[64];
        if (t == 0) ready = 0;
        __syncthreads();
        if (t >= 64) {
          if (!mended) ready = 1;
          tile[t - 64] = in[t];
          if (mended) ready = 1;
        } else {
          while (!ready) {}
          result = tile[t];  // here
        }""",
        block=128,
    ),
}

HANDOFF = """
    __shared__ int arrived;
    float* partial = fresh + 256 * blockIdx.x;
    {store};
    {release};
    __syncthreads();
    if (t == 0) arrived = atomicAdd(zeros, 1);
    __syncthreads();
    if (arrived == gridDim.x - 1) {{
      {acquire};
      float sum = 0;
      for (int i = 0; i < gridDim.x; ++i) sum += {load}(fresh + 256 * i + t);  // here
      ((float*)zeros)[1 + t] = sum;
      if (t == 0) *zeros = 0;
    }}"""


def handoff(says, store="partial[t] = in[t]", release="FENCE()", acquire="", load=""):
    body = HANDOFF.format(store=store, release=release, acquire=acquire, load=load or "*")
    return Mutant(body, says, grid=4)


BETWEEN_WORKGROUPS = {
    "two write one element": Mutant(
        "zeros[t + 256 * mended * blockIdx.x] = blockIdx.x;  // here", grid=2
    ),
    "read-modify-write without an atomic": Mutant(
        "if (mended) atomicAdd(zeros + t, 1); else zeros[t] += 1;  // here", grid=3
    ),
    "one reads what another writes": Mutant(
        """
        result = zeros[256 * ((blockIdx.x + !mended) % 2) + t];  // here
        zeros[256 * blockIdx.x + t] = result + 1;""",
        grid=2,
    ),
    "the first split zeroes what all add to": Mutant(
        """
        if (!mended && blockIdx.x == 0) zeros[t] = 0;
        atomicAdd(zeros + t, 1);  // here""",
        grid=2,
    ),
    "no release": handoff(
        "another die's L2", release="if (mended) FENCE()", acquire="__threadfence()"
    ),
    "no acquire": handoff("stale cache line", acquire="if (mended) __threadfence()"),
    "workgroup scope is not enough": handoff(
        "another die's L2",
        release="if (mended) FENCE(); else __threadfence_block()",
        load="LOAD",
    ),
    "write-through stores not waited for": handoff(
        "may overtake", "STORE(partial + t, in[t])", 'if (mended) WAIT("vmcnt(0)")', load="LOAD"
    ),
    "a write-back not waited for": handoff(
        "another die's L2",
        release=r"""asm volatile("s_waitcnt vmcnt(0)\nbuffer_wbl2 sc1" ::: "memory");
            if (mended) WAIT("vmcnt(0)")""",
        load="LOAD",
    ),
    "flag with no fence": Mutant(
        """
        if (blockIdx.x == 1) {
          fresh[t] = in[t];
          if (mended) FENCE();
          STORE(zeros, 1);
        } else {
          while (!LOAD(zeros)) {}
          __threadfence();
          result = fresh[t];  // here
        }""",
        grid=2,
        block=64,
    ),
}

BETWEEN_WAVES = {
    "one reads what another has written": Mutant(
        """
        if (t < 64) fresh[t] = in[t];
        if (mended) __syncthreads();
        if (t >= 64) result = fresh[t % 64];""",
        "of the same workgroup",
    ),
    "a shift in place": Mutant(
        """
        int* row = zeros + 256 * blockIdx.x;
        const int next = row[(t + 1) % 256];
        if (mended) __syncthreads();
        row[t] = next + 1;""",
        "of the same workgroup",
        grid=3,
    ),
    "two write one element": Mutant("zeros[mended ? t : t % 64] = t + 1;  // here"),
    "one sets what all add to": Mutant(
        """
        if (t < 64) zeros[64 * blockIdx.x + t] = 5;
        if (mended) __syncthreads();
        atomicAdd(zeros + 64 * blockIdx.x + t % 64, 1);  // here""",
        grid=2,
    ),
    "a read that ran ahead of the atomics": Mutant(
        """
        if (t >= 64) result = zeros[t % 64];
        asm volatile("" : "+v"(result));
        if (mended) __syncthreads();
        if (t < 64) atomicAdd(zeros + t, 1);"""
    ),
    "flag in LDS raised before the data": Mutant(
        """
        __shared__ volatile int ready;
        if (t == 0) ready = 0;
        __syncthreads();
        if (t < 64) {
          if (!mended) ready = 1;
          __threadfence_block();
          fresh[t] = in[t];
          __threadfence_block();
          if (mended) ready = 1;
        } else {
          while (!ready) {}
          __threadfence_block();
          result = fresh[t - 64];  // here
        }""",
        block=128,
    ),
}

DOUBTFUL = {
    "a fence whose wait the compiler drops": Mutant(
        """
        if (t) return;
        fresh[blockIdx.x] = in[blockIdx.x];
        __builtin_amdgcn_s_waitcnt(0);
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
        if (mended) WAIT("vmcnt(0)");
        if (atomicAdd(zeros, 1) == 0) return;
        const float other = LOAD(fresh);  // here
        for (int i = 0; i < 256; ++i) out[i] = other;
        return;""",
        "whose wait the compiler has left out",
        grid=2,
    ),
    "a direct load over a read in flight": Mutant(
        """
        __shared__ float tile[64];
        if (t < 64) tile[t] = -1;
        __syncthreads();
        asm volatile("ds_read_b32 %0, %1" : "=v"(result) : "v"(int(size_t(tile + t % 64))));
        if (mended) WAIT("lgkmcnt(0)");
        asm volatile("s_barrier" ::: "memory");
        if (t >= 64) TO_LDS(in + t, tile);  // here
        asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" : "+v"(result));""",
        "may still be reading it",
        block=128,
    ),
}

LEGITIMATE = {
    "a read that only spares an atomic": Mutant(
        """
        __shared__ int most;
        if (t == 0) most = 0;
        __syncthreads();
        const int value = in[t] + blockIdx.x;
        if (value > most) atomicMax(&most, value);
        if (value > zeros[t % 2]) atomicMax(zeros + t % 2, value);""",
        grid=3,
    ),
    "a ring of LDS stages with flags": Mutant(
        """
        __shared__ volatile int produced, consumed;
        __shared__ float ring[2][64];
        if (t == 0) produced = consumed = 0;
        __syncthreads();
        for (int item = 0; item < 9 + zeros[0]; ++item) {
          if (t >= 64) {
            while (consumed < item - 1) {}
            ring[item % 2][t - 64] = in[t] + item;
            __threadfence_block();
            produced = item + 1;
          } else {
            while (produced <= item) __builtin_amdgcn_s_sleep(1);
            __threadfence_block();
            result += ring[item % 2][63 - t];
            __threadfence_block();
            consumed = item + 1;
          }
        }""",
        block=128,
    ),
    "an LDS counter as a barrier": Mutant("""
        __shared__ int count;
        __shared__ float tile[256];
        if (t == 0) count = 0;
        __syncthreads();
        tile[t] = in[t];
        __threadfence_block();
        if (t % 64 == 0) atomicAdd(&count, 1);
        while (__hip_atomic_load(&count, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) < 4) {}
        result = tile[255 - t];"""),
    "an LDS lock that a store frees": Mutant("""
        __shared__ int lock, total;
        if (t == 0) lock = total = 0;
        __syncthreads();
        for (int round = 0; round < 9 + zeros[0] && t % 64 == 0; ++round) {
          while (atomicCAS(&lock, 0, 1)) {}
          __threadfence_block();
          total += t;
          __hip_atomic_store(&lock, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
        }"""),
    "every wave writes the same table": Mutant("""
        __shared__ float table[64];
        table[t % 64] = in[t % 64];
        __builtin_amdgcn_wave_barrier();
        result = table[63 - t % 64];"""),
    "padding is zeroed again while all read it": Mutant(
        """
        __shared__ volatile float tile[64];
        if (t < 64) tile[t] = t < 48;
        __syncthreads();
        if (t < 64 && t >= 48) tile[t] = 0;
        result = tile[63 - t % 64] + zeros[63 - t % 64];
        if (blockIdx.x % 2 == 0 && t % 64 >= 48) zeros[t % 64] = 0;""",
        grid=4,
    ),
    "a flag in global memory between waves": Mutant(
        """
        if (t >= 64) {
          fresh[t - 64] = in[t];
          __hip_atomic_store(zeros, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
        } else {
          while (!__hip_atomic_load(zeros, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP)) {}
          result = fresh[t];
        }""",
        block=128,
    ),
    "the last wave to take a ticket adds up": Mutant("""
        fresh[t] = in[t];
        FENCE();
        if (__shfl(t % 64 ? 0 : atomicAdd(zeros, 1), 0) == 3) {
          __threadfence();
          zeros[1 + t] = fresh[t % 64] + fresh[64 + t % 64] + fresh[128 + t % 64];
        }"""),
    "neighbouring halves of a dword": Mutant(
        "((short*)zeros)[2 * t + blockIdx.x] = t + 1; atomicAdd(zeros + 1000, 1);", grid=2
    ),
    "a compare-and-swap loop": Mutant(
        """
        int seen = zeros[t], expected;
        do expected = seen;
        while ((seen = atomicCAS(zeros + t, seen, seen * 3 + 1)) != expected);
        """,
        grid=3,
    ),
    "one thread fences for its workgroup": Mutant(
        """
        fresh[256 * blockIdx.x + t] = in[t];
        __syncthreads();
        if (t == 0) {
          FENCE();
          atomicAdd(zeros, 1);
          while (LOAD(zeros) < gridDim.x) {}
          __threadfence();
        }
        __syncthreads();
        result = fresh[256 * ((blockIdx.x + 1) % gridDim.x) + t];""",
        grid=4,
    ),
    "a lock passed from one to the next": Mutant(
        """
        if (t == 0) while (atomicCAS(zeros, 0, 1)) {}
        __syncthreads();
        __threadfence();
        zeros[1 + t] += t;
        FENCE();
        __syncthreads();
        if (t == 0) atomicExch(zeros, 0);""",
        grid=5,
    ),
}


@pytest.mark.parametrize("name", IN_LDS)
def test_race_in_lds(name):
    IN_LDS[name].check("race")


@pytest.mark.parametrize("name", BETWEEN_WORKGROUPS)
def test_race_between_workgroups(name):
    BETWEEN_WORKGROUPS[name].check("race")


@pytest.mark.parametrize("name", BETWEEN_WAVES)
def test_race_between_waves_in_global_memory(name):
    BETWEEN_WAVES[name].check("race")


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_race_that_hardware_may_tolerate_is_a_warning(name):
    DOUBTFUL[name].check("race", "warning")


@pytest.mark.parametrize("name", LEGITIMATE)
def test_legitimate(name):
    LEGITIMATE[name].check_clean()


@pytest.mark.parametrize("seed", range(4))
def test_a_race_is_found_in_any_order(seed):
    for mutant in (IN_LDS["read before the barrier"], BETWEEN_WORKGROUPS["no release"]):
        assert "race" in {fault.kind for fault in mutant.faults("faulty", seed=seed)}
