"""Code objects from any producer: the emulator runs their bytes, or refuses them by name."""

import contextlib
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hipsmith.emulator import Launch, Memory, Program
from hipsmith.errors import CannotJudgeError
from hipsmith.host import compile_kernels
from hipsmith.host.device.vendor_code import with_vendor_timing
from hipsmith.sanitizer import Sanitizer
from hipsmith.target import MI300X, MI355X
from hipsmith.toolchain import (
    InvalidCodeObjectError,
    WrongArchitectureError,
    assemble,
    load_code_object,
)
from hipsmith.toolchain.dwarf import locate
from hipsmith.toolchain.elf import Elf
from hypothesis import given, settings
from hypothesis import strategies as st

# As AMD writes its own kernels: no sizes, arguments in padded slots, and both modes off.
HANDWRITTEN = """
.text
.globl add
.p2align 8
.type add,@function
add:
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_load_dword s6, s[0:1], 16
  v_lshlrev_b32 v1, 2, v0
  s_waitcnt lgkmcnt(0)
  s_branch helper
back:
  v_readfirstlane_b32 s7, v2
  global_store_dword v1, v2, s[4:5]
  s_endpgm
.type helper,@function
helper:
  s_branch 1f
  v_mov_b32 v99, 0  // never reached, so the descriptor need not cover it
  .long 0x7e0002ff  // data that reads as the first half of an instruction
1:
  v_add_u32 v2, s6, v0
  s_branch 2f
2:
  v_mov_b32_dpp v3, v2 row_shr:1
  s_branch back
.rodata
.p2align 6
.amdhsa_kernel add
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
  .amdhsa_ieee_mode 0
  .amdhsa_dx10_clamp 0
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 0]
amdhsa.kernels:
  - {.name: add, .symbol: add.kd, .sgpr_count: 8, .vgpr_count: 4, .kernarg_segment_size: 32,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .kernarg_segment_align: 4,
     .wavefront_size: 64, .max_flat_workgroup_size: 256, .args: [
       {.size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global},
       {.size: 8, .offset: 8, .value_kind: by_value},
       {.size: 4, .offset: 16, .value_kind: by_value}]}
.end_amdgpu_metadata
"""
SOURCE = r"""
__device__ int table[2] = {5, 7};
__device__ __attribute__((noinline)) int pick(int value) { return value + table[value & 1]; }
static __device__ int step(int value) {
  asm volatile("v_add_u32 %0, 1, %0\n;;#ASMSTART\n;;#ASMEND\n.p2align 5\ns_nop 1" : "+v"(value));
  return value;
}
extern "C" __global__ void add(int* cells, long, int by) {
  cells[threadIdx.x] = pick(step(threadIdx.x + by));
}
"""
LANES = np.arange(64)
FROM_SOURCE = (LANES + 4 + np.where(LANES & 1, 7, 5)).tolist()


@pytest.fixture(scope="module")
def handwritten():
    return assemble(HANDWRITTEN, MI355X).code_object


@pytest.fixture(scope="module")
def compiled():
    return compile_kernels(SOURCE, target=MI355X)


def run(code, *, raw=True, observers=()):
    memory, cells = Memory(), np.zeros(64, np.int32)
    address = memory.add(cells.ctypes.data, cells.nbytes, "cells").address
    values = [struct.pack("<Q", address), bytes(8), struct.pack("<i", 3)]
    kernel = Program(code, memory).kernels["add"]
    launch = Launch(kernel, (1, 1, 1), (64, 1, 1), b"".join(values) if raw else values)
    faults = launch.run(observers).faults
    return cells.tolist(), faults


def bundle(parts):
    header, offset = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(parts)), 4096
    for name, data in parts.items():
        header += struct.pack("<3Q", offset, len(data), len(name)) + name.encode()
        offset += len(data)
    return header.ljust(4096, b"\0") + b"".join(parts.values())


@pytest.mark.parametrize("raw", [True, False])
def test_a_code_object_without_source_runs_from_a_list_or_a_buffer(handwritten, raw):
    assert run(load_code_object(handwritten, MI355X), raw=raw) == ((LANES + 3).tolist(), [])


def test_all_of_it_is_checked_for_hazards(handwritten):
    _, faults = run(load_code_object(handwritten, MI355X), observers=[Sanitizer()])
    assert [(each.kind, each.instruction.name) for each in faults] == [("hazard", "v_mov_b32")]


@pytest.mark.parametrize(("register", "fits"), [("v7", 1), ("v8", 0), ("a3", 1), ("a4", 0)])
def test_a_register_that_the_descriptor_does_not_give_is_an_error(register, fits):
    load = f"global_load_dword {register}, v1, s[4:5]"
    _, faults = run(assemble(HANDWRITTEN.replace("v_readfirstlane_b32 s7, v2", load), MI355X))
    assert [each.instruction.text for each in faults] == ([] if fits else [load])
    assert all("past the 4 VGPRs and 4 AGPRs" in each.message for each in faults)


def test_a_service_that_the_runtime_lacks_is_not_the_kernels_fault():
    text = HANDWRITTEN.replace("8, .value_kind: by_value", "8, .value_kind: hidden_hostcall_buffer")
    with pytest.raises(CannotJudgeError, match="lacks calls to the host, for printf"):
        run(assemble(text.replace("s[4:5], s[0:1], 0", "s[4:5], s[0:1], 8"), MI355X))


def test_the_bytes_run_and_not_the_text():
    code = assemble(HANDWRITTEN, MI355X)
    other = assemble(HANDWRITTEN.replace("v_add_u32", "v_sub_u32"), MI355X).code_object
    assert run(replace(code, code_object=other))[0] == (3 - LANES).tolist()


def test_an_instruction_that_is_given_as_a_number_runs():
    subtract = HANDWRITTEN.replace("v_add_u32 v2, s6, v0", ".long 0x6a040006")
    assert run(assemble(subtract, MI355X))[0] == (3 - LANES).tolist()


def test_a_compilers_assembly_tells_inline_assembly_from_the_rest(compiled):
    alone = load_code_object(compiled.code_object, MI355X)
    with_text = load_code_object(compiled.code_object, MI355X, assembly=compiled.listing)
    assert run(alone) == run(with_text) == (FROM_SOURCE, [])
    assert all(each.handwritten for each in alone.statements)
    written = [each for each in with_text.statements if each.handwritten and each.text != "s_nop 0"]
    assert [each.text.split()[0] for each in written] == ["v_add_u32_e32", "s_nop"]
    assert [place.line for place in written[0].location] == [5, 9]
    assert [each.location for each in alone.statements] == [
        each.location for each in with_text.statements
    ]


def test_both_versions_of_dwarf_give_the_same_lines(compiled):
    old = compile_kernels(SOURCE, ["-gdwarf-4"], target=MI355X)
    assert ".debug_line_str" not in old.elf.debug_sections
    assert old.statements == compiled.statements


def test_the_targets_part_of_a_bundle_is_taken(handwritten):
    parts = {"host-x86_64-unknown-linux-gnu-": b"", "hipv4-amdgcn-amd-amdhsa--gfx90a": b"junk"}
    whole = bundle(parts | {"hipv4-amdgcn-amd-amdhsa--gfx950:xnack-": handwritten})
    packed = b"CCOB" + struct.pack("<HH16x", 2, 0) + zlib.compress(whole)
    assert (
        load_code_object(whole, MI355X)
        == load_code_object(packed, MI355X)
        == load_code_object(handwritten, MI355X)
    )
    with pytest.raises(WrongArchitectureError, match="is for gfx90a, not for gfx950"):
        load_code_object(bundle(parts), MI355X)
    with pytest.raises(WrongArchitectureError, match="is for gfx950, not for gfx942"):
        load_code_object(handwritten, MI300X)


@pytest.mark.parametrize("data", [b"", b"\x7fELF", b"CCOB", b"__CLANG_OFFLOAD_BUNDLE__\1", b"text"])
def test_what_is_no_code_object_is_refused(data):
    with pytest.raises(InvalidCodeObjectError, match="cannot be read"):
        load_code_object(data, MI355X)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=40))
def test_a_damaged_file_is_read_or_refused(compiled, edits):
    data = bytearray(compiled.code_object)
    for fraction, byte in edits:
        data[int(fraction * len(data))] = byte
    with contextlib.suppress(CannotJudgeError):
        elf = Elf(bytes(data))
        assert all(each.address + each.size <= len(elf.image) for each in elf.functions)
        assert len(locate(elf.debug_sections, [each.address for each in elf.functions])) == len(
            elf.functions
        )


@pytest.mark.parametrize(
    "text",
    [
        "v_mfma_f32_16x16x128_f8f6f4 v[0:3], a[252:255], v[250:255], v[0:3] cbsz:4 blgp:2",
        "v_mfma_scale_f32_32x32x64_f8f6f4 a[0:15], v[248:255], v[252:255], a[0:15], v1, v2 "
        "op_sel_hi:[0,0,0] blgp:4",
    ],
)
def test_a_narrow_mfma_operand_may_lie_in_the_last_registers(text):
    code = assemble(HANDWRITTEN.replace("back:\n", f"back:\n  {text}\n"), MI355X)
    assert text in [each.text for each in load_code_object(code.code_object, MI355X).statements]


def test_a_prebuilt_kernel_may_count_on_its_waves_keeping_pace(tmp_path):
    """Each wave reads the other's word after a barrier, and then overwrites its own."""
    built = compile_kernels(
        """extern "C" __global__ void k(int* out) {
          __shared__ int words[128];
          words[threadIdx.x] = threadIdx.x;
          __syncthreads();
          out[threadIdx.x] = words[threadIdx.x ^ 64];
          asm volatile("" ::: "memory");
          words[threadIdx.x] = -1;
          asm volatile("" :: "v"(words) : "memory");
        }""",
        target=MI355X,
    )
    code, memory, out = (
        load_code_object(built.code_object, MI355X),
        Memory(),
        np.zeros(128, np.int32),
    )
    memory.add(out.ctypes.data, out.nbytes, "out")
    kernel, pointer = Program(code, memory).kernels["k"], out.ctypes.data.to_bytes(8, "little")
    faults = Launch(kernel, (1, 1, 1), (128, 1, 1), [pointer]).run([Sanitizer()]).faults
    assert (out == np.arange(128) ^ 64).all()

    (tmp_path / "shipped.co").write_bytes(built.code_object)
    for checkouts, severity in (([], "error"), ([tmp_path], "warning")):
        judged = with_vendor_timing(faults, code, checkouts)
        assert {(fault.kind, fault.severity) for fault in judged} == {("race", severity)}
