import pytest
from mutant import Mutant

FAULTS = {
    "global load": Mutant(
        """
        asm volatile("global_load_dword %0, %1, off" : "=v"(result) : "v"(in + t));
        if (mended) asm volatile("s_waitcnt vmcnt(0)" : "+v"(result));
        asm volatile("v_add_f32 %0, %0, %0" : "+v"(result));  // here
        WAIT("vmcnt(0)");""",
        "is read while `global_load_dword",
    ),
    "count too high": Mutant(
        """
        float second;
        asm volatile("global_load_dword %0, %1, off" : "=v"(result) : "v"(in + t));
        asm volatile("global_load_dword %0, %1, off" : "=v"(second) : "v"(in));
        asm volatile("s_waitcnt vmcnt(%1)" : "+v"(result) : "n"(mended ? 1 : 2));
        asm volatile("v_add_f32 %0, %0, %0" : "+v"(result));  // here
        asm volatile("s_waitcnt vmcnt(0)" : "+v"(second));"""
    ),
    "wrong counter": Mutant(
        """
        __shared__ float tile[256];
        tile[t] = in[t];
        asm volatile("ds_read_b32 %0, %1" : "=v"(result) : "v"(int(size_t(tile + t))) : "memory");
        if (mended) WAIT("lgkmcnt(0)"); else WAIT("vmcnt(0)");
        asm volatile("v_add_f32 %0, %0, %0" : "+v"(result));  // here
        WAIT("lgkmcnt(0)");"""
    ),
    "scalar loads complete in any order": Mutant(
        """
        int first, second;
        asm volatile("s_load_dword %0, %1, 0" : "=&s"(first) : "s"(in));
        asm volatile("s_load_dword %0, %1, 4" : "=&s"(second) : "s"(in));
        asm volatile("s_waitcnt lgkmcnt(%0)" :: "n"(mended ? 0 : 1));
        asm volatile("v_mov_b32 %0, %1" : "=v"(result) : "s"(first));  // here
        asm volatile("s_waitcnt lgkmcnt(0)" : "+s"(second));"""
    ),
    "flat load needs both counters": Mutant(
        """
        asm volatile("flat_load_dword %0, %1" : "=v"(result) : "v"(in + t));
        if (mended) WAIT("vmcnt(0) lgkmcnt(0)"); else WAIT("vmcnt(0)");
        asm volatile("v_add_f32 %0, %0, %0" : "+v"(result));  // here
        WAIT("lgkmcnt(0)");"""
    ),
    "overwritten under a load": Mutant(
        """
        asm volatile("global_load_dword %0, %1, off" : "=v"(result) : "v"(in + t));
        if (mended) WAIT("vmcnt(0)");
        asm volatile("v_mov_b32 %0, 0" : "+v"(result));  // here
        WAIT("vmcnt(0)");""",
        "is overwritten",
    ),
    "own load to LDS": Mutant(
        """
        __shared__ float tile[256];
        TO_LDS(in + t, tile + t);
        if (mended) WAIT("vmcnt(0)");
        result = tile[t];  // here""",
        "may still be filling it",
    ),
    "load to LDS awaited after the barrier": Mutant(
        """
        __shared__ float tile[256];
        TO_LDS(in + t, tile + t);
        if (mended) WAIT("vmcnt(0)");
        __syncthreads();
        WAIT("vmcnt(0)");
        result = tile[255 - t];  // here"""
    ),
    "second stage of a pipeline": Mutant(
        """
        __shared__ float tile[512];
        TO_LDS(in + t, tile + t);
        TO_LDS(in + t, tile + 256 + t);
        WAIT("vmcnt(1)");
        __syncthreads();
        result = tile[(mended ? 255 : 511) - t];  // here"""
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_missing_wait(name):
    FAULTS[name].check("missing-wait")


def test_a_full_counter_proves_the_oldest_operation_done():
    Mutant(r"""
        __shared__ float tile[256];
        tile[t] = in[t];
        float other;
        asm volatile("ds_read_b32 %0, %2\n.rept 15\nds_read_b32 %1, %2\n.endr\n"
                     "v_add_f32 %0, %0, %0\ns_waitcnt lgkmcnt(0)"
                     : "=&v"(result), "=&v"(other) : "v"(int(size_t(tile + t))) : "memory");
    """).check_clean()
