"""A kernel with a planted fault, and the same one mended, from one body of HIP.

The body sees `mended`, `t` (the thread), `out` (256 floats that nothing has written), `in` (256
floats, 1 to 256), `zeros` (1024 ints) and `fresh` (1024 unwritten floats). `// here` marks the
line that the finding must name. By default the kernel's last act is `out[t] = result`.
"""

from dataclasses import dataclass

import numpy as np
from device import Device, Undefined
from hipsmith.sanitizer import Sanitizer

_SOURCE = """\
#define WAIT(counters) asm volatile("s_waitcnt " counters ::: "memory")
#define FENCE() ({ __threadfence(); WAIT("vmcnt(0)"); })
#define LOAD(p) __hip_atomic_load(p, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define STORE(p, v) __hip_atomic_store(p, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define TO_LDS(from, to) asm volatile( \\
    "s_mov_b32 m0, %1\\ns_nop 0\\nglobal_load_lds_dword %0, off" \\
    :: "v"(from), "s"(__builtin_amdgcn_readfirstlane(int(size_t(to)))) : "memory")
using f32x4 = float __attribute__((ext_vector_type(4)));
using i32x4 = int __attribute__((ext_vector_type(4)));
using i32x8 = int __attribute__((ext_vector_type(8)));
template <bool mended>
__device__ __forceinline__ void body(float* out, float* in, int* zeros, float* fresh) {
  const int t = threadIdx.x;
  float result = 0;
BODY
  if (blockIdx.x == 0) for (int i = t; i < 256; i += blockDim.x) out[i] = result;
}
extern "C" __global__ void faulty(float* a, float* b, int* c, float* d) { body<false>(a, b, c, d); }
extern "C" __global__ void mended(float* a, float* b, int* c, float* d) { body<true>(a, b, c, d); }
"""


@dataclass(frozen=True)
class Mutant:
    body: str
    says: str = ""  # part of the finding's message
    grid: int = 1
    block: int = 256

    @property
    def source(self):
        return _SOURCE.replace("BODY", self.body)

    def faults(self, kernel, **options):
        device, sanitizer = Device(self.source), Sanitizer()
        out, fresh = np.empty(256, np.float32), np.empty(1024, np.float32)
        inputs = np.arange(1, 257, dtype=np.float32), np.zeros(1024, np.int32)
        arguments = Undefined(out), *inputs, Undefined(fresh)
        options = {"grid": self.grid, "block": self.block, "time_limit": 20, **options}
        execution = device.launch(kernel, *arguments, observers=[sanitizer], **options)
        if not execution.completed:
            return execution.faults
        output = device.memory.find(out.ctypes.data)
        faults = execution.faults + sanitizer.finish(output, np.arange(out.nbytes))
        # As in a record, an error replaces the warning at its place.
        errors = {(each.kind, _line(each)) for each in faults if each.severity == "error"}
        return [f for f in faults if f.severity == "error" or (f.kind, _line(f)) not in errors]

    def check(self, kind, severity="error"):
        assert self.faults("mended") == []
        faults = self.faults("faulty")
        assert {(fault.kind, fault.severity) for fault in faults} == {(kind, severity)}, faults
        lines = self.source.splitlines()
        marked = {number for number, line in enumerate(lines, 1) if line.endswith("// here")}
        assert marked <= {_line(fault) for fault in faults}, faults
        assert any(self.says in fault.message for fault in faults), faults
        assert all(fault.advice and fault.kernel == "faulty" for fault in faults)

    def check_clean(self):
        for seed in (None, 1, 2):
            assert self.faults("mended", seed=seed) == []


def _line(fault):
    frames = fault.instruction.frames
    return next((frame.line for frame in frames if frame.file == "source.hip"), None)
