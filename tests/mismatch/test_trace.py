"""The backward trace, held against brute force: change each input, and see what follows."""

import numpy as np
import pytest
from device import Device
from hipsmith.mismatch.trace import Store, Trace

BODIES = {
    "bytes": "y = __builtin_amdgcn_perm(x, in[t ^ 1], 0x0c050c02) >> t % 2 * 16 & 0xFF;",
    "select": "y = t % 3 ? x : in[63 - t] & 0xFF00;",
    "shuffle": "y = __shfl(x, t * 7 % 64) ^ __builtin_amdgcn_readlane(x, 9) << 24;",
    "dpp": "y = __builtin_amdgcn_update_dpp(x & 0xFF, x, 0x111, 0x5, 0xF, false);",
    "swap": "y = __builtin_amdgcn_permlane32_swap(x, in[t ^ 2], false, false)[0];",
    "scalar": "y = in[blockIdx.x + 3] >> 8 & 0xFFFF;",
    "lds": "lds[t] = x; __syncthreads(); y = ((volatile uint16_t*)lds)[127 - t];",
    "transposed": """lds[t] = x, lds[64 + t] = x << 8; __syncthreads();
        typedef int pair __attribute__((ext_vector_type(2)));
        y = __builtin_amdgcn_ds_read_tr8_b64_v2i32(
            (__attribute__((address_space(3))) pair*)lds + t)[0];""",
    "atomic": """lds[t] = 0; __syncthreads(); atomicXor(&lds[t / 4], x);
        __syncthreads(); y = lds[t % 16];""",
    "table": "y = kTable[x >> 8 & 3];",
    "branch": "y = 5; if (x & 0x10000) y = ((volatile uint32_t*)kTable)[1];",
    "scratch": "uint32_t own[8]; for (int i = 0; i < 8; ++i) own[i] = in[(t + i) % 64];"
    " y = ((volatile uint32_t*)own)[t % 8];",
}
KERNEL = """
extern "C" __global__ void {name}(const uint32_t* __restrict__ in, uint32_t* __restrict__ out) {{
  __shared__ uint32_t lds[128];
  uint32_t t = threadIdx.x, x = in[t], y;
  {body}
  out[t] = y;
}}"""
PRELUDE = """#include <hip/hip_runtime.h>
__device__ uint32_t kTable[] = {11, 22, 33, 44};
extern "C" __global__ void reverse(const uint32_t* in, uint32_t* out) {
  out[blockIdx.x] = in[63 - blockIdx.x];
}"""


@pytest.fixture(scope="module")
def device():
    return Device(
        PRELUDE + "".join(KERNEL.format(name=f"k_{n}", body=b) for n, b in BODIES.items())
    )


@pytest.mark.parametrize("name", BODIES)
def test_an_element_is_traced_to_the_bytes_that_change_it(device, name):
    """Each kernel reads what an earlier launch of 64 workgroups wrote."""
    given = np.random.default_rng(1).integers(0, 2**32, 64, np.uint32)
    untouched, between, out = given.copy(), np.zeros_like(given), np.zeros_like(given)
    inputs = [(given.ctypes.data, given.nbytes, untouched.ctypes.data)]

    def call(*observers):
        device.run("reverse", given, between, grid=64, block=1, observers=observers, threads=1)
        device.run(f"k_{name}", between, out, observers=observers, threads=1)
        return out.copy()

    survey = Trace(inputs)
    result = call(survey)
    changes = np.zeros((given.nbytes, 64), bool)
    for byte in range(given.nbytes):
        given.view(np.uint8)[byte] ^= 0xFF
        changes[byte] = call() != result
        given[:] = untouched

    for lane in (0, 21, 38):
        address = out.ctypes.data + 4 * lane
        store = Store(*survey.stores(np.array([address]))[0].tolist())
        assert store[:4] == (1, 0, 0, lane)
        (trace := Trace(inputs)).follow(store, survey)
        call(trace)
        sources = trace.sources(range(address, address + 4), np.empty((0, 2)))
        expected = np.flatnonzero(changes[:, lane]).tolist()
        assert expected and (sources.addresses - given.ctypes.data).tolist() == expected
