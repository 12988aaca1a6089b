"""Loads a linked gfx950 code object into this process, as the HIP runtime would into a GPU."""

import io

import numpy as np
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from hipsmith.errors import CannotJudgeError

_ABSOLUTE, _RELATIVE = 3, 13  # R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64
_PAGE = 4096


class CodeObject:
    """The image in memory. Offsets are the ELF file's virtual addresses; add `base` to use one."""

    def __init__(self, data: bytes) -> None:
        elf = ELFFile(io.BytesIO(data))
        segments = list(elf.iter_segments("PT_LOAD"))
        size = max((each["p_vaddr"] + each["p_memsz"] for each in segments), default=0) + _PAGE
        storage = np.zeros(size + _PAGE, np.uint8)
        self.image = storage[-storage.ctypes.data % _PAGE :][:size]
        self.base: int = self.image.ctypes.data
        for segment in segments:
            self._write(segment["p_vaddr"], segment.data())

        self.functions: dict[str, int] = {}
        self.objects: dict[str, tuple[int, int]] = {}  # offset and size
        for section in elf.iter_sections():
            if isinstance(section, RelocationSection):
                self._relocate(elf, section)
            elif isinstance(section, SymbolTableSection):
                self._read_symbols(section)

    def read(self, offset: int, size: int) -> bytes:
        return self.image[offset : offset + size].tobytes()

    def _write(self, offset: int, data: bytes) -> None:
        self.image[offset : offset + len(data)] = np.frombuffer(data, np.uint8)

    def _read_symbols(self, table: SymbolTableSection) -> None:
        for symbol in table.iter_symbols():
            if symbol["st_shndx"] == "SHN_UNDEF" and symbol.name:
                raise CannotJudgeError(
                    f"the device code needs `{symbol.name}`, which is not available without ROCm"
                )
            if symbol["st_info"]["type"] == "STT_FUNC":
                self.functions[symbol.name] = symbol["st_value"]
            elif symbol["st_info"]["type"] == "STT_OBJECT":
                self.objects[symbol.name] = symbol["st_value"], symbol["st_size"]

    def _relocate(self, elf: ELFFile, section: RelocationSection) -> None:
        symbols = elf.get_section(section["sh_link"])
        assert isinstance(symbols, SymbolTableSection)
        for entry in section.iter_relocations():
            value = self.base + entry["r_addend"]
            if entry["r_info_type"] == _ABSOLUTE:
                value += symbols.get_symbol(entry["r_info_sym"])["st_value"]
            elif entry["r_info_type"] != _RELATIVE:
                raise CannotJudgeError(f"unknown relocation type {entry['r_info_type']}")
            self._write(entry["r_offset"], value.to_bytes(8, "little"))
