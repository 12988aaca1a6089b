import pytest
from device import Device
from hipsmith.sanitizer.hazards import find_hazards
from twins import Twins

MFMA = """
    int scale = 127;
    i32x8 a = zeros[t];
    asm volatile("" : "+v"(scale), "+v"(a));
    f32x4 c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
        a, a, f32x4(0), 4, 4, 0, scale, 0, scale);
"""


def padded(first, second, waits, operands):
    """Two instructions with exactly enough wait states between them, or one too few."""
    gap = r".rept %[gap]\ns_nop 0\n.endr"
    outputs, inputs = operands.split(":")
    return (
        f'asm volatile("{first}\\n{gap}\\n{second}\\ns_nop 7" : {outputs} : {inputs}'
        f'{"," * bool(inputs.strip())} [gap] "n"({waits} - !mended) : "memory");  // here'
    )


FAULTS = {
    "M0, then a load to LDS": Twins(
        "__shared__ float tile[64];\n"
        + padded(
            "s_mov_b32 m0, %1",
            "global_load_lds_dword %0, off",
            1,
            ':"v"(in + t), "s"(int(size_t(tile)))',
        ),
        "needs 1 wait state after `s_mov_b32 m0",
        block=64,
    ),
    "a vector result, then DPP": Twins(
        padded("v_add_f32 %0, 1.0, %0", "v_mov_b32_dpp %0, %0 row_shr:1", 2, '"+v"(result):'),
        "needs 2 wait states",
    ),
    "a lane read, then its use as a buffer offset": Twins(
        "int offset; auto buffer = __builtin_amdgcn_make_buffer_rsrc(in, 0, 1024, 0x20000);\n"
        + padded(
            "v_readfirstlane_b32 %1, %2",
            "buffer_load_dword %0, off, %3, %1\\ns_waitcnt vmcnt(0)",
            5,
            '"=v"(result), "=&s"(offset): "v"(t), "s"(buffer)',
        ),
        "needs 5 wait states",
    ),
    "a builtin MFMA, then inline assembly": Twins(
        MFMA
        + padded("", "v_cvt_pk_bf16_f32 %0, %1, %1", 8, '"=v"(result): "v"(c.x)').replace(
            "8 - !mended", "8 * mended"
        ),
        "needs 8 wait states after `v_mfma_scale",
    ),
    "an MFMA sunk under a masked store": Twins(
        MFMA
        + """
        if (mended) asm volatile("" : "+v"(c));
        if (t % 64 < 16) fresh[t] = c.x;  // here
        """,
        "16 of 64 lanes active",
    ),
    "a constant scale": Twins(
        """
        i32x8 a = zeros[t];
        int scale = 127;
        if (mended) asm volatile("" : "+v"(scale));
        result = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(  // here
            a, a, f32x4(0), 4, 4, 0, scale, 0, scale)[0];
        asm volatile("" : "+v"(result));""",
        "not in a VGPR",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_hazard(name):
    FAULTS[name].check("hazard", "warning")


def test_the_rules_ask_for_no_more_than_the_compiler_gives():
    program = Device(
        Twins(
            MFMA
            + """
        c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, a, c, 0, 4, 0, scale, 0, scale);
        *(f32x4*)(fresh + 4 * t) = c;
        int bits = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(t, c.x, c.y, 2.0f, 1);
        bits += __builtin_amdgcn_update_dpp(0, bits * 3, 0x111, 15, 15, true);
        bits += __builtin_amdgcn_readlane(bits, __builtin_amdgcn_readfirstlane(bits));
        result = (bits > 5 ? c.z : c.w) + zeros[bits / (t + 1)];"""
        ).source
    ).program
    assert sum(each.name == "s_nop" for each in program.instructions) > 8
    assert find_hazards(program.instructions, trust_compiler=False) == {}
