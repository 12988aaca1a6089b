import pytest
from device import Device
from hipsmith.sanitizer.hazards import find_hazards
from hipsmith.target import MI355X
from mutant import Mutant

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
    "M0, then a load to LDS": Mutant(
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
    "a vector result, then DPP": Mutant(
        padded("v_add_f32 %0, 1.0, %0", "v_mov_b32_dpp %0, %0 row_shr:1", 2, '"+v"(result):'),
        "needs 2 wait states",
    ),
    "a lane read, then its use as a buffer offset": Mutant(
        "int offset; auto buffer = __builtin_amdgcn_make_buffer_rsrc(in, 0, 1024, 0x20000);\n"
        + padded(
            "v_readfirstlane_b32 %1, %2",
            "buffer_load_dword %0, off, %3, %1\\ns_waitcnt vmcnt(0)",
            5,
            '"=v"(result), "=&s"(offset): "v"(t), "s"(buffer)',
        ),
        "needs 5 wait states",
    ),
    "an MFMA sunk under a masked store": Mutant(
        MFMA
        + """
        if (mended) asm volatile("" : "+v"(c));
        if (t % 64 < 16) fresh[t] = c.x;  // here
        """,
        "16 of 64 lanes active",
    ),
    "two kinds of MFMA that the compiler chains": Mutant(
        """
        using f16x8 = _Float16 __attribute__((ext_vector_type(8)));
        f16x8 a = in[t];
        f32x4 c = in[t];
        asm volatile("" : "+v"(a), "+v"(c));
        c = __builtin_amdgcn_mfma_f32_16x16x32_f16(a, a, c, 0, 0, 0);
        if (mended) c = __builtin_amdgcn_mfma_f32_16x16x32_f16(a, a, c, 0, 0, 0);
        else c = __builtin_amdgcn_mfma_f32_16x16x16f16(a.lo, a.lo, c, 0, 0, 0);  // here
        result = c.x;""",
        "needs 5 wait states",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_hazard(name):
    FAULTS[name].check("hazard", "warning")


@pytest.mark.parametrize(
    "use",
    [
        "v_cvt_pk_bf16_f32 %0, %1, %1",
        r"global_store_dword %2, %1, off\nv_mov_b32 %0, 0",
    ],
)
def test_reading_an_mfmas_result_too_early_is_an_error(use):
    text = padded("", use, 8, '"=v"(result): "v"(c.x), "v"(to)')
    body = (
        'float* to = fresh + t; asm volatile("" : "+v"(to));'
        + MFMA
        + text.replace("8 - !mended", "8 * mended")
    )
    Mutant(body, "needs 8 wait states after `v_mfma_scale").check("hazard")


def test_it_is_a_warning_if_other_mfmas_take_the_time():
    others = r"v_mfma_f32_16x16x32_f16 v[24:27], %1, %1, 0\n" * 2
    first = rf"s_nop 1\nv_mfma_f32_16x16x32_f16 v[20:23], %1, %1, 0\n{others}"
    text = padded(first, "v_mov_b32 %0, v20", 6, '"=v"(result): "v"(i32x4(zeros[t]))')
    clobbers = ", ".join(f'"v{number}"' for number in range(20, 28))
    Mutant(text.replace('"memory"', clobbers), "and has 7").check("hazard", "warning")


XDL = "v_mfma_f32_16x16x32_f16 v[0:3], v[8:11], v[8:11], v[4:7]"
WIDE = "v_mfma_f32_32x32x16_f16 v[0:15], v[40:43], v[40:43], v[16:31]"
SHORT = "v_mfma_f32_4x4x4_16b_f16 v[0:3], v[8:9], v[8:9], v[0:3]"
SINGLE = "v_mfma_f32_16x16x4_f32 v[0:3], v8, v8, v[4:7]"
DOUBLE = "v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[8:9], v[0:7]"
SMALL_DOUBLE = "v_mfma_f64_4x4x4_4b_f64 v[0:1], v[8:9], v[8:9], v[0:1]"
DOT, SET_MODE = "v_dot4_i32_i8 v0, v1, v2, v0", "s_setreg_b32 hwreg(HW_REG_MODE, 4, 2), s0"
SPARSE = "v_smfmac_f32_16x16x32_f16 v[0:3], v[8:9], v[8:11], v12"
STORE = "global_store_dword v[20:21], v0, off"
ROWS = [
    (SET_MODE, "s_getreg_b32 s1, hwreg(HW_REG_MODE)", 2),
    (SET_MODE, SET_MODE, 2),
    (SET_MODE, "s_getreg_b32 s1, hwreg(HW_REG_XCC_ID)", 0),
    ("v_readfirstlane_b32 s0, v0", "v_readlane_b32 s1, v1, s0", 4),
    ("v_readfirstlane_b32 s0, v0", "v_add_u32 v1, s0, v1", 2),
    ("v_add_co_u32 v0, vcc, v0, v0", "v_addc_co_u32 v1, vcc, v1, v1, vcc", 0),
    ("v_cmp_eq_u32 vcc, v0, v1", "v_div_fmas_f32 v2, v2, v2, v2", 4),
    ("global_store_dwordx4 v[8:9], v[0:3], off", "v_mov_b32 v1, 0", 2),
    ("global_store_dwordx3 v[8:9], v[0:2], off", "ds_read_b32 v1, v8", 0),
    ("global_store_dwordx2 v[8:9], v[0:1], off", "v_mov_b32 v1, 0", 0),
    ("global_atomic_cmpswap_x2 v[4:5], v[8:9], v[0:3], off sc0", "v_mov_b32 v1, 0", 2),
    ("buffer_store_dwordx4 v[0:3], v8, s[0:3], 0 offen", XDL, 2),
    ("buffer_store_dwordx4 v[0:3], v8, s[0:3], s4 offen", "v_mov_b32 v1, 0", 1),
    ("s_mov_b32 m0, 0", "ds_write_addtid_b32 v0", 1),
    ("s_add_u32 m0, s0, 4", "ds_read_addtid_b32 v0", 1),
    ("s_mov_b32 m0, 0", "buffer_load_dword v0, s[0:3], 0 offen lds", 0),
    ("s_mov_b32 m0, 0", "s_movrels_b32 s0, s1", 1),
    ("v_cmpx_eq_u32 vcc, v0, v1", "v_mov_b32_dpp v2, v3 row_shr:1", 5),
    ("v_cmpx_eq_u32 vcc, v0, v1", "v_readfirstlane_b32 s0, v3", 4),
    ("v_cmpx_eq_u32 vcc, v0, v1", "v_permlane32_swap_b32 v2, v3", 4),
    ("v_cmpx_eq_u32 vcc, v0, v1", XDL, 4),
    ("v_cmpx_eq_u32 vcc, v0, v1", "v_mov_b32 v2, exec_lo", 2),
    ("v_cmpx_eq_u32 vcc, v0, v1", "v_cmpx_eq_u32 vcc, v2, v3", 0),
    ("v_mov_b32 v0, 0", "v_readlane_b32 s0, v0, 1", 1),
    ("v_mov_b32 v0, 0", "v_permlane16_swap_b32 v0, v1", 2),
    ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1", "v_mov_b32 v2, v0", 1),
    ("v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]", "v_cvt_pk_fp8_f32 v0, v3, v4", 1),
    ("v_exp_f32 v0, v1", "v_add_f32 v2, v0, v0", 1),
    ("v_exp_f32 v0, v1", "v_log_f32 v2, v0", 0),
    ("v_mov_b32 v8, 0", XDL, 2),
    (DOT, DOT, 0),
    (DOT, "v_dot4_i32_i8 v3, v0, v2, v3", 3),
    (DOT, "v_mov_b32 v0, 0", 3),
    (DOT, STORE, 3),
    (XDL, "v_mov_b32 v0, 0", 8),
    (XDL, STORE, 8),
    (XDL, "v_mfma_f32_16x16x32_f16 v[4:7], v[0:3], v[8:11], 0", 8),
    (XDL, "v_mfma_f32_16x16x32_f16 v[0:3], v[8:11], v[8:11], v[0:3]", 0),
    (XDL, "v_mfma_f32_16x16x32_bf16 v[0:3], v[8:11], v[8:11], v[0:3]", 5),
    (XDL, "v_mfma_f32_16x16x32_f16 v[12:15], v[8:11], v[8:11], v[2:5]", 6),
    (XDL, "v_mov_b32 v4, 0", 3),
    (XDL, "v_smfmac_f32_16x16x32_f16 v[4:7], v[8:9], v[8:11], v0", 8),
    (SPARSE, SPARSE, 0),
    (SPARSE, STORE, 8),
    ("v_cvt_sr_fp8_f32 v0, v1, v2 op_sel:[0,0,1,0]", "v_mov_b32 v2, v0", 1),
    (WIDE, "v_mov_b32 v16, 0", 7),
    (WIDE, "v_mov_b32 v50, v15", 12),
    (SHORT, SHORT, 2),
    (SHORT, STORE, 5),
    (SINGLE, STORE, 10),
    (SINGLE, "v_mfma_f32_16x16x4_f32 v[12:15], v8, v8, v[2:5]", 8),
    (SINGLE, "v_mfma_f32_16x16x32_f16 v[12:15], v[8:11], v[8:11], v[2:5]", 0),
    (DOUBLE, DOUBLE, 0),
    (DOUBLE, SINGLE, 17),
    (DOUBLE, "v_mov_b32 v20, v0", 19),
    (DOUBLE, STORE, 18),
    (SMALL_DOUBLE, SMALL_DOUBLE, 4),
    (SMALL_DOUBLE, "v_mov_b32 v20, v0", 6),
    (SMALL_DOUBLE, STORE, 9),
]


def test_each_row_needs_exactly_its_wait_states():
    """Each pair has a kernel with one wait state too few, and one with just enough."""
    gaps = [(*row[:2], gap) for row in ROWS for gap in (row[2] - 1, row[2]) if gap >= 0]
    program = Device(
        "\n".join(
            f'extern "C" __global__ void k{number}() {{ asm volatile(R"({first}\n'
            + "s_nop 0\n" * gap
            + f'{second})"); }}'
            for number, (first, second, gap) in enumerate(gaps)
        )
    ).program
    found = [
        pair
        for at, pair in enumerate(gaps)
        if find_hazards(program.kernels[f"k{at}"].instructions, MI355X)
    ]
    assert found == [(first, second, needed - 1) for first, second, needed in ROWS if needed]


def test_the_rules_ask_for_no_more_than_the_compiler_gives():
    program = Device(
        Mutant(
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
    hazards = find_hazards(program.instructions, MI355X, trust_compiler=False).values()
    assert [each for each in hazards if "does not pad" in each.advice] == []
