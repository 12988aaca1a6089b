"""The structures that cross into the C++ core, field for field as its headers have them."""

import ctypes
from ctypes import c_bool, c_char, c_char_p, c_double, c_void_p
from ctypes import c_int32 as i32
from ctypes import c_uint8 as u8
from ctypes import c_uint16 as u16
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from typing import Any

NO_INSTRUCTION = 0xFFFFFFFF
NO_LANE = NO_WAIT = 0xFF
LDS_APERTURE = 1 << 60
SCRATCH_APERTURE = 2 << 60


def _each(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Opcode(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 48),
        ("signature", c_char * 64),
        ("modifiers", c_char_p),
        ("execute", c_void_p),
        *_each(u8, "unit effect cycles"),
    )


class Operand(ctypes.Structure):
    _fields_ = (("value", u64), ("index", u16), *_each(u8, "file count access modifiers select"))


class Instruction(ctypes.Structure):
    _fields_ = (
        ("execute", c_void_p),
        ("flags", u32),
        *_each(u8, "alu_run operand_count op_sel op_sel_hi"),
        ("operands", Operand * 6),
        *_each(u32, "index target"),
        ("offset", i32),
        *_each(u8, "vmcnt lgkmcnt neg_lo neg_hi"),
        *_each(c_void_p, "opcode lane_map"),
        *_each(u64, "dpp_lanes address"),
        ("offset1", i32),
        *_each(u8, "cbsz abid blgp bitop3"),
        ("padding", u8 * 24),
    )


class Allocation(ctypes.Structure):
    _fields_ = (
        *_each(u64, "address size"),
        *_each(c_void_p, "undefined read_lines"),
        ("read_only", u32),
    )


class Request(ctypes.Structure):
    _fields_ = (
        *_each(c_void_p, "program allocations observers user_scalars"),
        *_each(u32, "program_size allocation_count observer_count user_scalar_count"),
        *_each(u32, "entry mode"),
        *_each(u32 * 3, "grid block"),
        *_each(u32, "workgroup_id_mask work_item_dimensions"),
        *_each(u32, "vector_registers lds_bytes scratch_bytes"),
        *_each(u32, "dies resident_workgroups threads shuffled"),
        ("seed", u64),
        ("time_limit", c_double),
    )


class Fault(ctypes.Structure):
    _fields_ = (
        ("code", c_char_p),
        *_each(u32, "instruction other workgroup"),
        *_each(i32, "wave lane"),
        ("count", u64),
        ("details", u64 * 3),
    )


class Summary(ctypes.Structure):
    _fields_ = (
        ("instructions", u64),
        ("faults", ctypes.POINTER(Fault)),
        ("fault_count", u32),
        *_each(c_bool, "completed ordered"),
    )
