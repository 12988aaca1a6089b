"""A program that drives ROCm's LLVM library through its C API. `rocm.py` runs it.

It is a process of its own because LLVM ends the process on a fatal error, and takes its options
only once. It imports nothing of hipsmith, so that it starts at once.

    rocm_llvm.py LIBRARY compile ARCHITECTURE LEVEL PASSES OPTION...  device.ll to device.s and .o
    rocm_llvm.py LIBRARY assemble ARCHITECTURE                        device.s to device.o
    rocm_llvm.py LIBRARY disassemble ARCHITECTURE IMAGE OUTPUT ADDRESS:SIZE...
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from typing import Any

_TRIPLE = b"amdgcn-amd-amdhsa"
_PARTS = ("TargetInfos", "Targets", "TargetMCs", "AsmPrinters", "AsmParsers", "Disassemblers")
_OPTIONAL_PASSES = ("LoopUnrolling", "LoopInterleaving", "LoopVectorization", "SLPVectorization")
# llvm::cl::ParseCommandLineOptions. The C API's version of it passes over a wrong option.
_PARSE_OPTIONS = "_ZN4llvm2cl23ParseCommandLineOptionsEiPKPKcNS_9StringRefEPNS_11raw_ostreamES2_b"
_RESET_OPTIONS = "_ZN4llvm2cl25ResetAllOptionOccurrencesEv"
_ASSEMBLY, _OBJECT = 0, 1  # LLVMCodeGenFileType
_POSITION_INDEPENDENT, _DEFAULT_CODE_MODEL = 2, 0
_BRANCHES = ("s_branch", "s_cbranch_", "s_call_")
_SCALE_PREFIX, _F8F6F4 = b"\xac\xd3", (b"\xad\xd3", b"\xae\xd3")  # bytes 2 and 3 of the encoding
_WIDEST = 8  # registers of an MFMA's source


class Llvm:
    """`llvm.Name(...)` calls `LLVMName`, and gives its result as a pointer."""

    def __init__(self, path: str) -> None:
        self.library = ctypes.CDLL(path)
        for part in _PARTS:
            self.library[f"LLVMInitializeAll{part}"]()

    def __getattr__(self, name: str) -> Any:
        function = self.library[f"LLVM{name}"]
        function.restype = ctypes.c_void_p
        return lambda *arguments: ctypes.c_void_p(function(*arguments))

    def succeed(self, name: str, *arguments: Any) -> None:
        """Call a function whose last parameter receives its error, and exit if there is one."""
        message = ctypes.c_char_p()
        if self.library[f"LLVM{name}"](*arguments, ctypes.byref(message)):
            sys.exit(f"LLVM ERROR: {(message.value or b'').decode(errors='replace')}")

    def machine(self, architecture: str, level: int) -> Any:
        target = ctypes.c_void_p()
        self.succeed("GetTargetFromTriple", _TRIPLE, ctypes.byref(target))
        models = _POSITION_INDEPENDENT, _DEFAULT_CODE_MODEL
        return self.CreateTargetMachine(target, _TRIPLE, architecture.encode(), b"", level, *models)


def compile_ir(llvm: Llvm, architecture: str, level: str, passes: str, *options: str) -> None:
    words = [each.encode() for each in ("-mllvm", *options)]
    given = (ctypes.c_char_p * len(words))(*words)
    llvm.library[_PARSE_OPTIONS](len(words), given, b"", ctypes.c_size_t(0), None, None, False)
    machine = llvm.machine(architecture, int(level) if level.isdigit() else 2)
    llvm.SetTargetMachineAsmVerbosity(machine, True)

    text, module = ctypes.c_void_p(), ctypes.c_void_p()
    llvm.succeed("CreateMemoryBufferWithContentsOfFile", b"device.ll", ctypes.byref(text))
    llvm.succeed("ParseIRInContext", llvm.ContextCreate(), text, ctypes.byref(module))
    llvm.SetModuleDataLayout(module, llvm.CreateTargetDataLayout(machine))

    settings = llvm.CreatePassBuilderOptions()
    for name in _OPTIONAL_PASSES:
        getattr(llvm, f"PassBuilderOptionsSet{name}")(settings, name in passes.split(","))
    # The verifier comes first, as this IR is from a newer LLVM.
    if error := llvm.RunPasses(module, f"verify,default<O{level}>".encode(), machine, settings):
        sys.exit(f"LLVM ERROR: {ctypes.string_at(llvm.GetErrorMessage(error)).decode()}")
    _require_intrinsics(llvm, module)
    if os.fork() == 0:  # the sanitizer's view of the IR, on a copy that leaves the code as it is
        llvm.RunPasses(module, b"amdgpu-lower-module-lds", machine, settings)
        llvm.succeed("PrintModuleToFile", module, b"lowered.ll")
        os._exit(0)
    llvm.succeed("TargetMachineEmitToFile", machine, module, b"device.s", _ASSEMBLY)
    llvm.library[_RESET_OPTIONS]()
    assemble(llvm, architecture)
    if os.wait()[1]:
        sys.exit("LLVM ERROR: the layout of LDS failed")


def _require_intrinsics(llvm: Llvm, module: Any) -> None:
    """One that only a newer LLVM has would pass for a function, and be missed by the linker."""
    function = llvm.GetFirstFunction(module)
    while function:
        name = ctypes.string_at(llvm.GetValueName(function)).decode(errors="replace")
        if name.startswith("llvm.") and not llvm.library.LLVMGetIntrinsicID(function):
            sys.exit(f"LLVM ERROR: ROCm's back end lacks {name}, so its clang may lack the builtin")
        function = llvm.GetNextFunction(function)


def assemble(llvm: Llvm, architecture: str) -> None:
    """The C API reaches the assembler only by way of a module's own assembly text."""
    with open("device.s", "rb") as file:  # noqa: PTH123
        text = file.read()
    machine = llvm.machine(architecture, 0)
    module = llvm.ModuleCreateWithNameInContext(b"device.s", llvm.ContextCreate())
    llvm.SetTarget(module, _TRIPLE)
    llvm.SetModuleDataLayout(module, llvm.CreateTargetDataLayout(machine))
    llvm.SetModuleInlineAsm2(module, text, ctypes.c_size_t(len(text)))
    llvm.succeed("TargetMachineEmitToFile", machine, module, b"device.o", _OBJECT)


def disassemble(llvm: Llvm, architecture: str, image: str, output: str, *functions: str) -> None:
    """Write a line for each instruction: its address, its size and its text."""
    context = llvm.CreateDisasmCPU(_TRIPLE, architecture.encode(), None, 0, None, None)
    with open(image, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
        code = file.read()
    with open(output, "w") as file:  # noqa: PTH123
        for function in functions:
            address, size = map(int, function.split(":"))
            file.writelines(_instructions(llvm, context, code, address, address + size))


def _instructions(llvm: Llvm, context: Any, code: bytes, address: int, end: int) -> Iterator[str]:
    decode, buffer = llvm.library.LLVMDisasmInstruction, ctypes.create_string_buffer(512)
    decode.argtypes = (ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_uint64] * 2)
    decode.argtypes += (ctypes.c_char_p, ctypes.c_size_t)
    targets: set[int] = set()
    while address < end:
        window, lowered = _lower_sources(code[address : min(address + 16, end)])
        size = decode(context, window, len(window), address, buffer, len(buffer))
        text = buffer.value.decode().partition(";")[0].strip()
        if "/*" in text:  # an operand that this assembler would refuse, shown all the same
            text = "".join(part.rpartition("*/")[2] for part in text.split("/*"))
        text = _raise_sources(text, lowered) if size else text
        # Data that a branch skips may read as the start of an instruction that covers its target.
        if not size or not targets.isdisjoint(range(address + 4, address + size, 4)):
            size, text = 4, f".long {int.from_bytes(window[:4], 'little'):#010x}"
        elif text.startswith(_BRANCHES) and text[-1].isdigit():
            target = address + 4 + 4 * int.from_bytes(window[:2], "little", signed=True)
            targets.add(target)
            text = f"{text.rpartition(' ')[0]} {target:#x}"
        yield f"{address} {size} {text}\n"
        address += size


def _lower_sources(window: bytes) -> tuple[bytes, list[int]]:
    """Move an F8F6F4 MFMA's sources out of the last registers, and say which operands moved.

    The disassembler takes A and B for eight registers each before it looks at their format, so it
    refuses an FP4 operand in `v[252:255]`.
    """
    start = 8 if window[2:4] == _SCALE_PREFIX else 0
    if window[start + 2 : start + 4] not in _F8F6F4 or len(window) < start + 8:
        return window, []
    word = int.from_bytes(window[start + 4 : start + 8], "little")
    lowered = [at for at in (1, 2) if word >> 9 * (at - 1) & 0x1FF > 0x200 - _WIDEST]
    word -= sum(_WIDEST << 9 * (at - 1) for at in lowered)
    return window[: start + 4] + word.to_bytes(4, "little") + window[start + 8 :], lowered


def _raise_sources(text: str, lowered: list[int]) -> str:
    operands = text.split(", ")
    for at in lowered if "f8f6f4" in text else ():
        first, last = (int(each) + _WIDEST for each in operands[at][2:-1].split(":"))
        operands[at] = f"{operands[at][0]}[{first}:{last}]"
    return ", ".join(operands)


if __name__ == "__main__":
    _, library, command, *rest = sys.argv
    commands: dict[str, Any] = {
        "compile": compile_ir,
        "assemble": assemble,
        "disassemble": disassemble,
    }
    commands[command](Llvm(library), *rest)
