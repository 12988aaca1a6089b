import numpy as np
import pytest
from device import Device
from hipsmith.sanitizer import Sanitizer
from mutant import Mutant

FAULTS = {
    "read past a tensor": Mutant(
        "result = in[t + !mended];  // here",
        "4-byte read reaches 4 bytes past the end of argument 1 (1,024 bytes)",
    ),
    "write before a tensor": Mutant(
        "zeros[t - 2 * !mended] = t;  // here", "write starts 8 bytes before argument 2"
    ),
    "wide load across the end": Mutant(
        """
        f32x4 v;
        __builtin_memcpy(&v, in + min(t, mended ? 252 : 253), 16);  // here
        result = v.x + v.y + v.z + v.w;""",
        "16-byte read reaches 4 bytes past",
    ),
    "a dropped value that made an address": Mutant(
        """
        const int index = zeros[t + 769 * !mended];  // here
        asm volatile("" :: "v"(in[index + 1]));""",
        "makes an address",
    ),
    "a dropped value from far away": Mutant(
        """
        const float* far = mended ? in : (float*)(size_t(in) | 1ull << 55);
        asm volatile("" :: "v"(far[t]));  // here"""
    ),
    "null pointer": Mutant(
        "result = mended ? in[t] : ((float*)(size_t)zeros[0])[t];  // here", "far from every"
    ),
    "buffer with too large a range": Mutant(
        """
        auto buffer = __builtin_amdgcn_make_buffer_rsrc(in, 0, mended ? 1024 : 1028, 0x20000);
        result = __builtin_amdgcn_raw_buffer_load_b32(buffer, 4 * t + 4, 0, 0);  // here""",
        "past the end of argument 1",
    ),
    "past all of LDS": Mutant(
        """
        __shared__ float tile[mended ? 256 : 255];
        tile[t] = in[t];  // here
        __syncthreads();
        result = tile[t / 2];""",
        "4 bytes past the end of the workgroup's LDS (1,020 bytes)",
    ),
    "from one shared array into the next": Mutant(
        """
        __shared__ float first[256], second[256];
        first[t] = second[t] = in[t];
        __syncthreads();
        result = first[mended ? t / 2 : t + 1];  // here
        __syncthreads();
        result += second[255 - t];""",
        "past the end of its __shared__ array (1,024 bytes)",
    ),
    "wholly inside another shared array": Mutant(
        """
        struct Pair { short a; float b; };
        __shared__ Pair pairs[256];
        __shared__ short small[256];
        pairs[t] = {1, in[t]};
        small[t] = t;
        __syncthreads();
        result = pairs[255 - t].b;
        result += small[zeros[t] - (mended ? 0 : 4)];  // here""",
        "8 bytes before its __shared__ array (512 bytes)",
    ),
}

HARMLESS = {
    "lanes that a shuffle drops": Mutant(
        """
        const int value = zeros[1020 + (mended ? t % 4 : t % 64)];  // here
        result = __shfl(value, t % 4);""",
        "past the end of argument 2",
    ),
    "the last word of a wide load": Mutant(
        """
        f32x4 v;
        __builtin_memcpy(&v, in + min(t, mended ? 252 : 253), 16);
        asm volatile("" : "+v"(v));
        result = v.x + v.y + v.z;
        if (!mended && t == 255 && result != 254 + 255 + 256) __builtin_trap();"""
    ),
    "a prefetch through LDS": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = zeros[t + (mended ? 0 : 896)];  // here
        __syncthreads();
        result = tile[t / 2];"""
    ),
    "past all of LDS": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = in[t];
        __syncthreads();
        asm volatile("" :: "v"(tile[t + !mended]));  // here""",
        "past the end of the workgroup's LDS",
    ),
}

LEGITIMATE = {
    "a pointer that alternates between shared arrays": """
        __shared__ float even[256], odd[256];
        for (int step = 0; step < 4 + zeros[0]; ++step) {
          float* stage = step % 2 ? odd : even;
          stage[t] = in[t] + step;
          __syncthreads();
          result += stage[255 - t];
        }""",
    "two shared arrays read by one instruction": """
        __shared__ float a[256], b[256];
        a[t] = in[t], b[t] = t;
        __syncthreads();
        result = a[255 - t] * b[255 - t];""",
    "a buffer's range check": """
        auto buffer = __builtin_amdgcn_make_buffer_rsrc(zeros, 0, 100, 0x20000);
        __builtin_amdgcn_raw_buffer_store_b32(t, buffer, 4000 * t, 0, 0);
        result = __builtin_amdgcn_raw_buffer_load_b128(buffer, 1000 * t + 92, 0, 0)[3];""",
}


@pytest.mark.parametrize("name", FAULTS)
def test_out_of_bounds(name):
    FAULTS[name].check("out-of-bounds")


@pytest.mark.parametrize("name", HARMLESS)
def test_a_near_read_whose_value_is_dropped_is_a_warning(name):
    HARMLESS[name].check("out-of-bounds", "warning")


@pytest.mark.parametrize("name", LEGITIMATE)
def test_legitimate(name):
    Mutant(LEGITIMATE[name]).check_clean()


def test_a_local_array_spills_and_its_overrun_is_found():
    mutant = Mutant("""
        volatile float local[100];
        for (int i = 0; i < 100; ++i) local[i] = i;
        result = local[zeros[t] + (mended ? 99 : 200)];""")
    assert [fault.kind for fault in mutant.faults("mended")] == ["spill"]
    overrun, spill = mutant.faults("faulty")
    assert (overrun.kind, spill.kind, spill.severity) == ("out-of-bounds", "spill", "warning")
    assert "scratch" in overrun.message


def test_an_atomic_on_the_last_element_may_cover_its_whole_dword():
    """What lies past the end must stay as it is."""
    device = Device("""
        #define ADD(p) __hip_atomic_fetch_add(p, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
        using Pair = _Float16 __attribute__((ext_vector_type(2)));
        extern "C" __global__ void bytes(char* out) { ADD(out + threadIdx.x); }
        extern "C" __global__ void halves(_Float16* out) {
          extern __shared__ _Float16 staged[];
          staged[threadIdx.x] = 1;
          ADD(staged + threadIdx.x);
          if (staged[threadIdx.x] == 2) ADD(out + threadIdx.x);
        }
        extern "C" __global__ void pairs(Pair* out, float last) {
          __builtin_amdgcn_global_atomic_fadd_v2f16(
              out + threadIdx.x, Pair{1, _Float16(threadIdx.x == 31 ? last : 1)});
        }""")

    def run(name, dtype, *more, block=63):
        out = np.zeros(63, dtype)
        options = {"grid": 2, "block": block, "dynamic_lds": 126, "observers": [Sanitizer()]}
        faults = device.launch(name, out, *more, **options).faults
        assert (out == 2).all()
        return [(fault.kind, fault.severity) for fault in faults]

    assert run("bytes", np.int8) == run("halves", np.float16) == []
    assert run("pairs", np.float16, 0.0, block=32) == []
    assert run("pairs", np.float16, 1.0, block=32) == [("out-of-bounds", "error")]
