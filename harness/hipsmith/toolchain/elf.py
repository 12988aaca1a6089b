"""Reads an AMD GPU code object: an ELF file, bare or in clang's offload bundle."""

import io
import itertools
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import msgspec
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import NoteSection, SymbolTableSection

from hipsmith.errors import CannotJudgeError
from hipsmith.target import TARGETS

DESCRIPTOR_BYTES = 64
LARGEST_IMAGE = 2**30

_BUNDLE, _COMPRESSED_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_COMPRESSED_HEADER_BYTES = {1: 20, 2: 24, 3: 32}  # by the format's version
_ABSOLUTE, _RELATIVE = 3, 13  # R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64
# By the low byte of e_flags. Older GPUs are named only to say what a code object is for.
_ARCHITECTURES = {0x30: "gfx908", 0x3F: "gfx90a", 0x40: "gfx940", 0x4B: "gfx941"} | {
    each.elf_machine: each.architecture for each in TARGETS if each.elf_machine
}
_DAMAGE = (
    *(ELFError, msgspec.DecodeError, struct.error, zlib.error, AssertionError, AttributeError),
    *(ArithmeticError, LookupError, MemoryError, RecursionError, TypeError, ValueError),
)


class InvalidCodeObjectError(CannotJudgeError):
    """What HIP would answer with hipErrorInvalidImage."""


class WrongArchitectureError(InvalidCodeObjectError):
    """What HIP would answer with hipErrorNoBinaryForGpu."""


_Size = Annotated[int, msgspec.Meta(ge=0, lt=2**20)]


class _Argument(msgspec.Struct, rename=".{}".format):
    value_kind: str
    offset: _Size
    size: _Size


class _Kernel(msgspec.Struct, rename=".{}".format):
    """What the emulator reads of a kernel's metadata."""

    name: str
    symbol: str
    args: tuple[_Argument, ...] = ()
    vgpr_count: _Size = 0
    sgpr_count: _Size = 0
    max_flat_workgroup_size: _Size = 0
    kernarg_segment_size: _Size = 0


class Function(NamedTuple):
    name: str
    address: int
    size: int


class Elf:
    """A linked code object. Addresses are the file's own, which are offsets into `image`."""

    def __init__(self, data: bytes) -> None:
        try:
            file = ELFFile(io.BytesIO(data))
            if file["e_machine"] != "EM_AMDGPU" or file["e_type"] != "ET_DYN":
                raise ValueError("it is not linked code for an AMD GPU")
            machine = file["e_flags"] & 0xFF
            self.architecture = _ARCHITECTURES.get(machine, f"AMD's GPU type {machine:#x}")
            self.image = _load_segments(file)
            sections = list(file.iter_sections())
            self.debug_sections = {
                each.name: data[each["sh_offset"] :][: each["sh_size"]]
                for each in sections
                if each.name.startswith(".debug_")
                and not each["sh_flags"] & SH_FLAGS.SHF_COMPRESSED
            }
            self.kernels = list(_kernel_metadata(sections))
            msgspec.convert(self.kernels, list[_Kernel])
            self.objects: dict[str, tuple[int, int]] = {}  # address and size
            self.functions = self._read_symbols(sections)
            self.pointers = dict(self._relocations(sections))  # where each lies, and points to
        except _DAMAGE as error:
            raise InvalidCodeObjectError(f"the code object cannot be read: {error}") from error

    def entry_of(self, kernel: dict[str, Any]) -> int:
        address, _ = self.objects[kernel[".symbol"]]
        return address + int(struct.unpack_from("<16xq40x", self.image, address)[0])

    def contents(self) -> dict[str, bytes]:
        """Each function's instructions, and each descriptor without the distance to them."""
        found = {name: self.image[start : start + size] for name, start, size in self.functions}
        for kernel in self.kernels:
            descriptor = self.image[self.objects[kernel[".symbol"]][0] :][:DESCRIPTOR_BYTES]
            found[kernel[".symbol"]] = descriptor[:16] + descriptor[24:]
        return found

    def _read_symbols(self, sections: list[Any]) -> list[Function]:
        starts: dict[int, tuple[str, int]] = {}
        for table in (each for each in sections if isinstance(each, SymbolTableSection)):
            for symbol in table.iter_symbols():
                if symbol["st_shndx"] == "SHN_UNDEF" and symbol.name:
                    raise CannotJudgeError(
                        f"the device code needs `{symbol.name}`, which is not available without "
                        "ROCm"
                    )
                if symbol["st_info"]["type"] == "STT_FUNC":
                    starts.setdefault(symbol["st_value"], (symbol.name, symbol["st_size"]))
                elif symbol["st_info"]["type"] == "STT_OBJECT":
                    self.objects[symbol.name] = symbol["st_value"], symbol["st_size"]
        for kernel in self.kernels:  # an assembly source need not declare its label a function
            starts.setdefault(self.entry_of(kernel), (kernel[".name"], 0))

        functions: dict[str, Function] = {}
        for code in (each for each in sections if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR):
            begin, end = code["sh_addr"], min(code["sh_addr"] + code["sh_size"], len(self.image))
            inside = sorted(address for address in starts if begin <= address < end)
            for address, following in itertools.pairwise([*inside, end]):
                name, size = starts[address]
                # Without a size, it reaches to the next function or to the section's end.
                room = following - address
                name += f"@{address:#x}" if name in functions else ""  # local to two sources
                if size := min(size or room, room) // 4 * 4:
                    functions[name] = Function(name, address, size)
        return sorted(functions.values(), key=lambda each: each.address)

    def _relocations(self, sections: list[Any]) -> Iterator[tuple[int, int]]:
        for table in (each for each in sections if isinstance(each, RelocationSection)):
            for entry in table.iter_relocations():
                value = entry["r_addend"]
                if entry["r_info_type"] == _ABSOLUTE:
                    value += sections[table["sh_link"]].get_symbol(entry["r_info_sym"])["st_value"]
                elif entry["r_info_type"] != _RELATIVE:
                    raise CannotJudgeError(f"unknown relocation type {entry['r_info_type']}")
                if entry["r_offset"] + 8 > len(self.image):
                    raise ValueError("a relocation lies outside it")
                yield entry["r_offset"], value


def unbundle(data: bytes, architecture: str) -> bytes:
    """The ELF file for `architecture` out of what `hipcc --genco` writes. A bare one stays."""
    try:
        if data.startswith(_COMPRESSED_BUNDLE):
            data = _decompress(data)
        parts = dict(_bundled(data)) if data.startswith(_BUNDLE) else None
    except _DAMAGE as error:
        raise InvalidCodeObjectError(f"the offload bundle cannot be read: {error}") from error
    if parts is None:
        return data
    if architecture not in parts:
        held = " and ".join(parts) or "no GPU"
        raise WrongArchitectureError(f"the code object is for {held}, not for {architecture}")
    return parts[architecture]


def image_size(read: Callable[[int, int], bytes]) -> int:
    """How long a code object in memory is. `read` gives so many bytes from an offset."""
    start = read(0, 4)
    if start == b"\x7fELF":
        table, entry_bytes, sections = struct.unpack("<40xQ10xHH2x", read(0, 64))
        end = table + entry_bytes * sections  # linkers put the table of sections last
    elif start == _COMPRESSED_BUNDLE:
        version, short, long = struct.unpack("<4xH2xII", read(0, 16))
        end = {2: short, 3: short | long << 32}.get(version, 0)
    elif start == _BUNDLE[:4] and read(0, len(_BUNDLE)) == _BUNDLE:
        (count,), at, end = struct.unpack("<Q", read(len(_BUNDLE), 8)), len(_BUNDLE) + 8, 0
        for _ in range(min(count, 64)):
            offset, size, length = struct.unpack("<3Q", read(at, 24))
            at, end = at + 24 + length % 1024, max(end, offset + size)
    else:
        end = 0
    return int(end) if end <= LARGEST_IMAGE else 0


def _bundled(data: bytes) -> Iterator[tuple[str, bytes]]:
    (count,), at = struct.unpack_from("<Q", data, len(_BUNDLE)), len(_BUNDLE) + 8
    for _ in range(count):
        offset, size, length = struct.unpack_from("<3Q", data, at)
        at += 24 + length
        _, _, gpu = data[at - length : at].decode().partition("amdhsa--")
        if gpu:
            yield gpu.partition(":")[0], data[offset : offset + size]


def _decompress(data: bytes) -> bytes:
    version, method = struct.unpack_from("<4xHH", data)
    if method != 0:
        raise CannotJudgeError("the code object is compressed with zstd; drop --offload-compress")
    packed = data[_COMPRESSED_HEADER_BYTES[version] :]
    return zlib.decompressobj().decompress(packed, LARGEST_IMAGE)


def _load_segments(file: ELFFile) -> bytes:
    segments = list(file.iter_segments("PT_LOAD"))
    size = max((each["p_vaddr"] + each["p_memsz"] for each in segments), default=0)
    if size > LARGEST_IMAGE:
        raise CannotJudgeError(f"the device code takes {size:,} bytes; the limit is 1 GiB")
    image = bytearray(size)
    for segment in segments:
        content = segment.data()[: segment["p_memsz"]]
        image[segment["p_vaddr"] : segment["p_vaddr"] + len(content)] = content
    return bytes(image)


def _kernel_metadata(sections: list[Any]) -> Iterator[Any]:
    for section in (each for each in sections if isinstance(each, NoteSection)):
        for note in section.iter_notes():
            if note["n_name"] == "AMDGPU":  # the metadata is the only note by that name
                yield from msgspec.msgpack.decode(note["n_descdata"]).get("amdhsa.kernels", ())
