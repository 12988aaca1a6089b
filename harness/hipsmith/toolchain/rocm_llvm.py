"""A program that drives ROCm's LLVM library through its C API. `rocm.py` runs it.

It is a process of its own because LLVM ends the process on a fatal error, and takes its options
only once. It imports nothing of hipsmith, so that it starts at once.

    rocm_llvm.py LIBRARY disassemble ARCHITECTURE IMAGE OUTPUT ADDRESS:SIZE...
"""

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

_TRIPLE = b"amdgcn-amd-amdhsa"
_PARTS = ("TargetInfos", "Targets", "TargetMCs", "AsmPrinters", "AsmParsers", "Disassemblers")
_BRANCHES = ("s_branch", "s_cbranch_", "s_call_")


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
        window = code[address : min(address + 16, end)]
        size = decode(context, window, len(window), address, buffer, len(buffer))
        text = buffer.value.decode().partition(";")[0].strip()
        if "/*" in text:  # an operand that this assembler would refuse, shown all the same
            text = "".join(part.rpartition("*/")[2] for part in text.split("/*"))
        # Data that a branch skips may read as the start of an instruction that covers its target.
        if not size or not targets.isdisjoint(range(address + 4, address + size, 4)):
            size, text = 4, f".long {int.from_bytes(window[:4], 'little'):#010x}"
        elif text.startswith(_BRANCHES) and text[-1].isdigit():
            target = address + 4 + 4 * int.from_bytes(window[:2], "little", signed=True)
            targets.add(target)
            text = f"{text.rpartition(' ')[0]} {target:#x}"
        yield f"{address} {size} {text}\n"
        address += size


if __name__ == "__main__":
    _, library, command, *rest = sys.argv
    {"disassemble": disassemble}[command](Llvm(library), *rest)
