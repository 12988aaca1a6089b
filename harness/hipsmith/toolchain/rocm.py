"""ROCm's own optimiser, back end, assembler and disassembler, from the `rocm-llvm-python` wheel."""

import functools
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain.cache import content_key
from hipsmith.toolchain.clang import Arguments, ToolError, run_tool
from hipsmith.toolchain.elf import Elf

DISTRIBUTION, VERSION = "rocm-llvm-python", "7.1.0.555.43"

_PROGRAM = Path(__file__).with_name("rocm_llvm.py")


@dataclass(frozen=True)
class RocmLlvm:
    library: Path
    version: str  # the wheel's, which starts with ROCm's

    @staticmethod
    @functools.cache
    def find() -> "RocmLlvm":
        spec = importlib.util.find_spec("rocm")
        for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
            # The folder's name gives the version far sooner than importlib.metadata does.
            for record in folder.parent.glob(f"{DISTRIBUTION.replace('-', '_')}-*.dist-info"):
                return RocmLlvm(folder / "llvm" / "librocmllvm.so", record.stem.partition("-")[2])
        # Only the wheel's library is used, so the one for Python 3.13 serves any later Python.
        raise CannotJudgeError(
            "ROCm's compiler is missing. On x86-64 Linux: pip install --no-deps --python-version "
            f"3.13 --target {sysconfig.get_path('platlib')} {DISTRIBUTION}=={VERSION}"
        )

    @property
    def name(self) -> str:
        release = ".".join(self.version.split(".")[:3])
        return f"ROCm {release} ({DISTRIBUTION} {self.version})"

    @functools.cached_property
    def key(self) -> str:
        """Stands for all that decides its output."""
        return content_key(
            self.version, _PROGRAM.read_bytes(), _PROGRAM.with_name("ir.py").read_bytes()
        )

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
