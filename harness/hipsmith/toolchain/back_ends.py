"""What turns HIP's device half into machine code: ROCm's own LLVM, or one clang alone.

Each leaves `device.s` and `device.o` in the folder, and returns what its tools printed.
"""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hipsmith.target import Target
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import Clang, ToolError, run_tool, split_llvm_options
from hipsmith.toolchain.listing import assembler_flags
from hipsmith.toolchain.rocm import DISTRIBUTION, RocmLlvm

_FIRST_MENDED_CLANG = 22
_THREAD_RANGE = b"noundef range(i32 0, 1024) "
_LEVELS = {"-O": "1", "-Og": "1", "-Ofast": "3"}
_UNPLACED = re.compile(r"^(error|warning): (\S.*?:\d+:\d+): (?:in function \S+ .*?\): )?", re.M)
_BAD_OPTION = re.compile(r"^-mllvm: (.*?)(?:\.  Try: .*)?$(?:\n-mllvm: (Did you mean.*))?", re.M)
_OF_THE_TEXT = re.compile(rb'checksum: "\w+"|__hip_cuid_\w+')  # hashes of the source and its path
_ASM_STATEMENT = re.compile(r"^error: (.*) at line (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class ClangBackEnd:
    clang: Clang

    @property
    def name(self) -> str:
        return self.clang.version

    @property
    def key(self) -> str:
        return self.clang.version

    @property
    def has_upstream_faults(self) -> bool:
        """Whether it exchanges two byte selectors, and leaves MFMA scales outside the VGPRs."""
        major = re.search(r"clang version (\d+)", self.name)
        return "AMD" not in self.name and int(major[1] if major else 0) < _FIRST_MENDED_CLANG

    def compile(self, arguments: Sequence[str], folder: Path, target: Target) -> str:
        output = self.clang.run([*arguments, "-S", "-o", "device.s"], folder)
        self.assemble(folder, target)
        return output

    def assemble(self, folder: Path, target: Target) -> None:
        files = ["-filetype", "obj", "device.s", "-o", "device.o"]
        self.clang.run([*assembler_flags(target), *files], folder)


@dataclass(frozen=True)
class RocmBackEnd:
    """Clang only parses. ROCm's LLVM optimises its IR, generates code and assembles it."""

    clang: Clang
    llvm: RocmLlvm
    has_upstream_faults = False

    @property
    def name(self) -> str:
        release = ".".join(self.llvm.version.split(".")[:3])
        return f"ROCm {release} ({DISTRIBUTION} {self.llvm.version})"

    @property
    def key(self) -> str:
        return f"{self.clang.version} {self.llvm.key}"

    def compile(self, arguments: Sequence[str], folder: Path, target: Target) -> str:
        # The driver alone knows what all its flags come to, so ask it for the front end's command.
        as_ir = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "device.ll"]
        plan = self.clang.run([*arguments, *as_ir, "-###"], folder)
        command = next((line for line in plan.splitlines() if '"-cc1"' in line), None)
        if command is None:
            raise ToolError(plan)
        front_end, options = split_llvm_options(shlex.split(command.replace("\\$", "$")))
        run_tool(front_end, folder)
        ir = _with_thread_ranges((folder / "device.ll").read_bytes())
        (folder / "device.ll").unlink()
        steps = ["compile", target.architecture, *_optimiser_settings(front_end), *options]

        def generate(draft: Path) -> None:
            (draft / "device.ll").write_bytes(ir)
            try:
                (draft / "printed").write_bytes(self.llvm.run(steps, draft).encode())
            except ToolError as error:
                if (draft / "device.s").exists():  # the assembler's messages name its lines
                    shutil.copy(draft / "device.s", folder)
                raise ToolError(
                    _as_clang_says_it(error.output, ir.decode(errors="replace"))
                ) from None
            (draft / "device.ll").unlink()

        # An edit that leaves the device's IR as it was, as one to the host code does, ends here.
        made = cached(
            "machine-code", content_key(self.key, _OF_THE_TEXT.sub(b"", ir), *steps), generate
        )
        for name in ("device.s", "device.o"):
            shutil.copyfile(made / name, folder / name)
        return (made / "printed").read_bytes().decode()

    def assemble(self, folder: Path, target: Target) -> None:
        self.llvm.run(["assemble", target.architecture], folder)


BackEnd = ClangBackEnd | RocmBackEnd


def find_back_end(clang: Clang) -> BackEnd:
    """ROCm's if it is installed, unless the user has named a compiler."""
    llvm = RocmLlvm.find() if clang.is_default else None
    return RocmBackEnd(clang, llvm) if llvm else ClangBackEnd(clang)


def _with_thread_ranges(ir: bytes) -> bytes:
    """Say at each call that a thread's index is below 1024, as ROCm's clang does.

    Clang 21 says so on the intrinsic's declaration, whose attributes LLVM 20 replaces by its own.
    """
    return re.sub(rb"(?<=call )(?=i32 @llvm\.amdgcn\.workitem\.id\.)", _THREAD_RANGE, ir)


def _optimiser_settings(front_end: Sequence[str]) -> list[str]:
    """The level, and the optional passes that clang would run."""
    flag = [each for each in ("-O0", *front_end) if re.fullmatch(r"-O(?:\d+|[gsz]|fast)?", each)][
        -1
    ]
    level = _LEVELS.get(flag, flag[2:])
    level = str(min(int(level), 3)) if level.isdigit() else level
    said = [each for each in front_end if each in ("-funroll-loops", "-fno-unroll-loops")]
    unrolls = said[-1] == "-funroll-loops" if said else level not in "01"
    passes = {
        "LoopUnrolling": unrolls,
        "LoopInterleaving": unrolls,
        "LoopVectorization": "-vectorize-loops" in front_end,
        "SLPVectorization": "-vectorize-slp" in front_end,
    }
    return [level, ",".join(name for name, runs in passes.items() if runs)]


def _as_clang_says_it(output: str, ir: str) -> str:
    """Put each message's place first. LLVM names an `asm` statement only by a number in the IR."""

    def at_statement(message: re.Match[str]) -> str:
        number = re.search(rf"^(!\d+) = !\{{i64 {message[2]}\b", ir, re.MULTILINE)
        call = number and re.search(rf"!dbg (!\d+), !srcloc {number[1]}\b", ir)
        return f"{_place(call[1], ir) if call else ''}error: {message[1]}"

    if option := _BAD_OPTION.search(output):
        reason = option[1].replace("Unknown command line argument", "there is no option")
        return f"error: ROCm's compiler refuses an -mllvm flag: {reason}. {option[2] or ''}".strip()
    return _UNPLACED.sub(r"\2: \1: ", _ASM_STATEMENT.sub(at_statement, output))


def _place(location: str, ir: str) -> str:
    def field(node: str, name: str) -> str:
        found = re.search(rf'^{node} = .*?\b{name}: "?([^",)]*)', ir, re.MULTILINE)
        return found[1] if found else "0"

    file = field(field(field(location, "scope"), "file"), "filename")
    return f"{file}:{field(location, 'line')}:{field(location, 'column')}: "
