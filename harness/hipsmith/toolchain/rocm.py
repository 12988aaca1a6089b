"""ROCm's own optimiser, back end, assembler and disassembler, from the `rocm-llvm-python` wheel."""

import ctypes
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain.cache import content_key
from hipsmith.toolchain.clang import Arguments, ToolError, run_tool
from hipsmith.toolchain.elf import Elf

DISTRIBUTION = "rocm-llvm-python"
SWITCH = "HIPSMITH_NO_ROCM"  # set to 1, it makes this machine one without the wheel

_SYSTEM_LIBRARIES = ("libz.so.1", "libzstd.so.1")  # which the wheel needs and does not hold
_PROGRAM = Path(__file__).with_name("rocm_llvm.py")


@dataclass(frozen=True)
class RocmLlvm:
    library: Path
    version: str  # the wheel's, which starts with ROCm's

    @staticmethod
    def find() -> "RocmLlvm | None":
        return None if os.environ.get(SWITCH) == "1" else _installed()

    @functools.cached_property
    def key(self) -> str:
        """Stands for all that decides its output."""
        return content_key(self.version, _PROGRAM.read_bytes())

    def disassemble(self, elf: Elf, folder: Path) -> Iterator[tuple[int, int, str]]:
        """The address, size and text of every instruction. `folder` is for scratch files."""
        image, output = folder / "image", folder / "instructions"
        image.write_bytes(elf.image)
        functions = (f"{each.address}:{each.size}" for each in elf.functions)
        try:
            self.run(["disassemble", elf.architecture, image, output, *functions], folder)
        except ToolError as error:
            raise CannotJudgeError(f"the disassembler failed: {error.output.strip()}") from None
        rows = [line.split(" ", 2) for line in output.read_text().splitlines()]
        image.unlink()
        output.unlink()
        return ((int(address), int(size), text) for address, size, text in rows)

    def run(self, arguments: Arguments, folder: Path) -> str:
        return run_tool([sys.executable, "-I", "-S", _PROGRAM, self.library, *arguments], folder)


def _can_load() -> bool:
    try:
        for name in _SYSTEM_LIBRARIES:
            ctypes.CDLL(name)
    except OSError:
        return False
    return True


@functools.cache
def _installed() -> RocmLlvm | None:
    spec = importlib.util.find_spec("rocm")
    for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
        library = folder / "llvm" / "librocmllvm.so"
        # The folder's name gives the version far sooner than importlib.metadata does.
        records = folder.parent.glob(f"{DISTRIBUTION.replace('-', '_')}-*.dist-info")
        if library.is_file() and (record := next(records, None)) and _can_load():
            return RocmLlvm(library, record.stem.partition("-")[2])
    return None
