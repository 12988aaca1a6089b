import numpy as np
import pytest
from device import Device, Undefined
from hipsmith.sanitizer import Sanitizer
from mutant import Mutant

FAULTS = {
    "half a tile": Mutant(
        """
        __shared__ float tile[256];
        if (mended || t < 128) tile[t] = in[t];
        __syncthreads();
        result = tile[255 - t];  // here""",
        "LDS byte",
    ),
    "hidden by a maximum": Mutant(
        """
        if (mended) fresh[t] = 0;
        result = fmaxf(in[t], fresh[t]);  // here""",
        "byte 0 of argument 3",
    ),
    "one byte of a word": Mutant(
        """
        __shared__ int words[256];
        for (int i = 0; i < 3 + mended; ++i) ((volatile char*)words)[4 * t + i] = 1;
        __syncthreads();
        result = words[t];  // here"""
    ),
    "passed on through LDS": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = 2 * (mended ? in : fresh)[t];  // here
        __syncthreads();
        result = tile[255 - t];""",
        "ends up in argument 0",
    ),
    "decides a branch": Mutant(
        """
        const int flag = __builtin_amdgcn_readfirstlane((mended ? zeros : (int*)fresh)[t]);  // here
        if (flag) asm volatile("s_nop 0");""",
        "decides a branch",
    ),
    "a flag that was never cleared": Mutant(
        """
        __shared__ volatile int ready;
        if (mended && t == 0) ready = 0;
        __syncthreads();
        if (t == 255) ready = 1;
        while (ready != 1) {}  // here"""
    ),
    "accumulator never zeroed": Mutant(
        "atomicAdd(mended ? (float*)zeros + t : fresh + t, 1.0f);  // here", "an atomic updates"
    ),
    "a vector register": Mutant(
        """
        if (mended) asm volatile("v_mov_b32 v77, 0" ::: "v77");
        asm volatile("v_max_f32 %0, v77, %1" : "=v"(result) : "v"(in[t]) : "v77");  // here""",
        "reads v77, which nothing has written",
    ),
    "a scalar register": Mutant(
        """
        if (mended) asm volatile("s_mov_b32 s77, 0" ::: "s77");
        asm volatile("v_mov_b32 %0, s77" : "=v"(result) :: "s77");  // here""",
        "reads s77",
    ),
    "lanes that a branch left out": Mutant(
        """
        if (mended || t % 2) asm volatile("v_mov_b32 v77, 0" ::: "v77");
        asm volatile("v_mov_b32 %0, v77" : "=v"(result) :: "v77");  // here"""
    ),
    "lanes that DPP left out": Mutant(
        """
        if (mended) asm volatile("v_mov_b32 v77, 0" ::: "v77");
        asm volatile("s_nop 1\\nv_mov_b32_dpp v77, %0 row_shr:1" :: "v"(t) : "v77");  // here
        asm volatile("v_mov_b32 %0, v77" : "=v"(result) :: "v77");"""
    ),
    "an MFMA's accumulator": Mutant(
        """
        if (mended) asm volatile("v_accvgpr_write_b32 a1, 0\\ns_nop 1" ::: "a1");
        asm volatile("v_mfma_f32_16x16x4_f32 a[0:3], %0, %0, a[0:3]" :: "v"(in[t]) : "a3");  // here
        asm volatile("s_nop 15\\nv_accvgpr_read_b32 %0, a1" : "=v"(result));""",
    ),
    "an accumulator without an initialiser": Mutant(
        """
        f32x4 sum;
        if (mended) sum = 0;
        for (int i = 0; i <= zeros[0]; ++i)
          sum = __builtin_amdgcn_mfma_f32_16x16x4f32(in[t], in[i], sum, 0, 0, 0);  // here
        result = sum.x;""",
        "never given a value",
    ),
    "half a byte": Mutant(
        """
        volatile char* byte = (char*)fresh + t;
        if (mended) *byte = 0;
        *byte = *byte & 0xF0 | t & 15;  // here
        result = *byte;"""
    ),
    "output not covered": Mutant(
        """
        if (t < 255 + mended) out[t] = t;  // here
        return;""",
        "4 of the output's 1,024 bytes are never written, the first at byte 1,020",
    ),
}

LEGITIMATE = {
    "selected away": """
        float garbage = fresh[t];
        asm volatile("" : "+v"(garbage));
        result = zeros[t] ? garbage : in[t];""",
    "padding copied to a workspace": """
        __shared__ float tile[256];
        if (t < 200) tile[t] = in[t];
        __syncthreads();
        fresh[t] = tile[255 - t];""",
    "a byte filled one half at a time": """
        volatile char* byte = (char*)fresh + t;
        *byte = *byte & 0xF0 | t & 15;
        *byte = *byte & 0x0F | t << 4;
        result = *byte;""",
    "a register read only in the lanes that wrote it": """
        if (t % 2) asm volatile("v_mov_b32 v77, 0" ::: "v77");
        asm volatile("v_mov_b32 %0, v77" : "=v"(result) :: "v77");
        result = t % 2 ? result : 1;""",
    "masked by bits": """
        ((short*)fresh)[2 * t] = t;
        int word = ((volatile int*)fresh)[t];
        asm volatile("" : "+v"(word));
        result = word & 0xFFFF;""",
    "garbage rows of an MFMA": """
        const bool valid = t % 16 < 4;
        const int a = valid ? 0x22222222 : ((int*)fresh)[t];
        int scale = valid ? 127 : ((int*)fresh)[256 + t], one = 127;
        asm volatile("" : "+v"(scale), "+v"(one));
        f32x4 c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
            i32x8(a), i32x8(0x22222222), f32x4(0), 4, 4, 0, scale, 0, one);
        asm volatile("" : "+v"(c));
        result = t % 64 < 16 ? c.x + c.w : 0;""",
    "an accumulator that is set in the first pass": """
        f32x4 sum;
        for (int i = 0; i <= zeros[0]; ++i) {
          if (i == zeros[1]) sum = 0;
          sum = __builtin_amdgcn_mfma_f32_16x16x4f32(in[t], in[i], sum, 0, 0, 0);
        }
        result = sum.x;""",
    "an accumulator that is set in one pass of an unrolled loop": """
        f32x4 sum;
        const int first = zeros[0];
        #pragma unroll
        for (int i = 0; i < 4; ++i) {
          if (i == first) sum = __builtin_amdgcn_mfma_f32_16x16x4f32(1, in[t], f32x4(0), 0, 0, 0);
          else if (i > first) sum = __builtin_amdgcn_mfma_f32_16x16x4f32(i, in[t], sum, 0, 0, 0);
        }
        result = sum.x;""",
    "branches on lanes that are dropped": """
        __shared__ float tile[256];
        const float value = t % 2 ? fresh[t] : in[t];
        if (value > 3) tile[t] = value; else ((volatile float*)tile)[t] = 1;
        __syncthreads();
        result = tile[t & ~1];""",
}

CHAIN = """\
extern "C" __global__ void twice(float* y, float* x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
extern "C" __global__ void copy(float* y, float* x, int n) {
  float value = x[threadIdx.x];
  asm volatile("" : "+v"(value));
  y[threadIdx.x] = threadIdx.x < n ? value : 0;
}"""


@pytest.mark.parametrize("name", FAULTS)
def test_uninitialized(name):
    FAULTS[name].check("uninitialized")


@pytest.mark.parametrize("name", LEGITIMATE)
def test_legitimate(name):
    Mutant(LEGITIMATE[name]).check_clean()


@pytest.mark.parametrize(("used", "lines"), [(32, []), (33, [1])])
def test_garbage_is_followed_from_one_launch_to_the_next(used, lines):
    device, sanitizer = Device(CHAIN), Sanitizer()
    first, middle, out = (np.empty(64, np.float32) for _ in range(3))
    device.run("copy", Undefined(first), np.ones(64, np.float32), 32, block=32)
    device.run("twice", Undefined(middle), first, observers=[sanitizer])
    device.run("copy", Undefined(out), middle, used, observers=[sanitizer])
    faults = sanitizer.finish(device.memory.find(out.ctypes.data), np.arange(256))
    assert [fault.instruction.frames[0].line for fault in faults] == lines
