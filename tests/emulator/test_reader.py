"""Whatever an instruction's text, the reader decodes it or refuses it by name."""

import contextlib

import numpy as np
import pytest
from device import Device
from hipsmith.emulator import opcode_names
from hipsmith.emulator.encode import encode
from hipsmith.emulator.syntax import UnsupportedError, parse
from hypothesis import given, settings
from hypothesis import strategies as st

SOURCE = r"""
__device__ __attribute__((noinline)) int twice(int value) { return 2 * value; }
extern "C" __global__ void n(int* cells) {
  int value = cells[threadIdx.x];
  asm volatile("// v_mov_b32 %0, 0 ; encoding: [0x80,0x02,0x00,0x7e]\n"
               "V_ADD_U32   %0 , (1 + 2) * 4 , %0 ; encoding: [0x00]\n"
               ".p2align 6\n"
               ".rept 2\n  v_add_u32 %0, 0b1, %0 /* a\fcomment */\n .endr\n"
               "s_branch 1f\n .long 0\n 1:" : "+v"(value));
  cells[threadIdx.x] = twice(value);
}
"""
SAMPLES = [
    "v_add_u32_sdwa v0, sext(v1), v2 dst_sel:BYTE_1 dst_unused:UNUSED_PAD src0_sel:WORD_1",
    "v_mov_b32_dpp v0, v1 quad_perm:[1,0,3,2] row_mask:0xf bank_mask:0xf bound_ctrl:1",
    "v_fma_mixlo_f16 v0, -|v1|, 0.5, s3 op_sel:[1,0,0] op_sel_hi:[1,1,0] clamp",
    "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[0:3], v[4:7], 0, v8, v9 op_sel_hi:[0,1,0] cbsz:4",
    "v_mad_u16 v0, v1, 0x3c00, -4 op_sel:[1,0,0,1]",
    "buffer_load_dwordx4 v1, s[4:7], 0 offen offset:16 nt lds",
    "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,1)",
    "s_setreg_b32 hwreg(HW_REG_MODE, 4, 2), vcc_lo",
    "s_waitcnt vmcnt(1) lgkmcnt(0)",
]
PIECES = [
    *"()[]|,:;-.\"' \t\n{}&*!0",
    "9" * 5000,
    "(" * 300,
    "é",
    "٣",
    "\0",
    "v[9:1]",
    "v999",
    "1e999",
]
PIECES += [
    "dst_sel:",
    "row_bcast:",
    ".p2align 99\n",
    ".size",
    ".Lfunc_end",
    "n:\n",
    "null",
    "\n- ",
    "!!",
]
splices = st.lists(
    st.tuples(
        st.floats(0, 1), st.integers(0, 12), st.sampled_from(["", *PIECES]) | st.text(max_size=3)
    ),
    min_size=1,
    max_size=3,
)


def spliced(text, edits):
    for fraction, removed, inserted in edits:
        at = int(fraction * len(text))
        text = text[:at] + inserted + text[at + removed :]
    return text


@pytest.fixture(scope="module")
def device():
    return Device(SOURCE)


def test_comments_macros_and_padding_in_inline_assembly_change_nothing(device):
    cells = np.arange(64, dtype=np.int32)
    device.run("n", cells)
    assert cells.tolist() == [2 * (lane + 14) for lane in range(64)]


@pytest.mark.parametrize("text", SAMPLES)
def test_the_samples_are_whole_instructions(text):
    assert encode(parse(text), 0).execute


@pytest.mark.parametrize(
    "text",
    ["v_add_u32 v0, v1,", "v_add_u32 v0,, v1, v2", "v_mov_b32 v0, v1 (", "v_mov_b32 v0, v[3:2]"],
)
def test_malformed_operands_are_not_read_as_others(text):
    with pytest.raises(UnsupportedError):
        parse(text)


@settings(derandomize=True, max_examples=800, deadline=None)
@given(
    st.sampled_from(SAMPLES),
    st.none() | st.deferred(lambda: st.sampled_from(sorted(opcode_names()))),
    splices,
)
def test_a_damaged_instruction_is_decoded_or_refused(sample, name, edits):
    text = spliced(f"{name} {sample.partition(' ')[2]}" if name else sample, edits)
    with contextlib.suppress(UnsupportedError):
        syntax = parse(text)
        row = syntax.opcode
        assert encode(syntax, 256).operand_count == len(row.explicit) + len(row.implicit)
