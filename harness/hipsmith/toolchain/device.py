"""What the compiler makes of a HIP source's device half."""

import re
from collections.abc import Sequence
from pathlib import Path

from hipsmith.target import DEFAULT, Target
from hipsmith.toolchain.back_ends import find_back_end
from hipsmith.toolchain.cache import cached, content_key
from hipsmith.toolchain.clang import Clang, ToolError, link_shared
from hipsmith.toolchain.code import DeviceCode
from hipsmith.toolchain.precompiled import compile_quickly

SOURCE_NAME = "source.hip"  # what messages and line tables call text before any `#line`

_DEVICE_FLAGS = (
    "--cuda-device-only",
    "-gline-tables-only",
    "-fdebug-compilation-dir=.",
    "-fno-discard-value-names",
    *("-mllvm", "-print-after=amdgpu-lower-module-lds"),
)
_LOCATION = re.compile(r"\s*\.loc\s[^;]*; (.+?:[1-9]\d*:\d+)")
_IR_DUMP = re.compile(r"^(?:; )?\*\*\* IR Dump After .*\n", re.MULTILINE)
_IR_END = re.compile(
    r"^\S.*?: (?:fatal error|error|warning|remark): |^(?:error: |LLVM ERROR|it ended with)",
    re.MULTILINE,
)


def hip_flags(target: Target) -> list[str]:
    """What hipcc passes unless told otherwise.

    Contraction is clang's own default for HIP, which fuses across statements but honours pragmas;
    naming it would switch the back end's fusion as well.
    """
    return ["-x", "hip", f"--offload-arch={target.architecture}", "-nogpuinc", "-nogpulib", "-O3"]


def compile_device(
    source: str,
    flags: Sequence[str] = (),
    *,
    name: str = SOURCE_NAME,
    clang: Clang | None = None,
    headers_key: str = "",
    target: Target = DEFAULT,
) -> DeviceCode:
    """Compile HIP text. `headers_key` stands for the content of what it includes."""
    compiler = clang or Clang.find()
    back_end = find_back_end(compiler)
    arguments = [*hip_flags(target), *flags, *compiler.system_flags, *_DEVICE_FLAGS]
    if back_end.has_upstream_faults:
        arguments.append("-DHIPSMITH_EXCHANGED_SELECTORS")  # for byte_select.h
    text = source.encode(errors="replace")

    def build(folder: Path) -> None:
        (folder / name).write_bytes(text)

        def run(flags: list[str]) -> str:
            return back_end.compile([*flags, name], folder, target)

        try:
            output = compile_quickly(run, arguments, compiler, headers_key)
        except ToolError as error:
            raise ToolError(_in_source_terms(_split_output(error.output)[0], folder)) from None
        (folder / "lowered.ll").write_bytes(_split_output(output)[1].encode())
        _link(folder)

    folder = cached("code", content_key(back_end.key, headers_key, name, text, *arguments), build)
    return DeviceCode(
        listing=(folder / "device.s").read_bytes().decode(errors="replace"),
        code_object=(folder / "device.so").read_bytes(),
        lowered_ir=(folder / "lowered.ll").read_bytes().decode(),
        target=target,
        scales_are_bytes=back_end.has_upstream_faults,
    )


def assemble(assembly: str, *, clang: Clang | None = None, target: Target = DEFAULT) -> DeviceCode:
    """Assemble hand-written text that holds its own kernel descriptors and metadata."""
    back_end = find_back_end(clang or Clang.find())

    def build(folder: Path) -> None:
        (folder / "device.s").write_bytes(assembly.encode())
        back_end.assemble(folder, target)
        _link(folder)

    folder = cached("code", content_key(back_end.key, target.architecture, assembly), build)
    return DeviceCode(assembly, (folder / "device.so").read_bytes(), target=target, compiled=False)


def _link(folder: Path) -> None:
    link_shared(["--no-undefined", folder / "device.o"], folder / "device.so")
    (folder / "device.o").unlink()


def _in_source_terms(output: str, folder: Path) -> str:
    """Only the assembler reads inline assembly, and its messages name lines of its own input."""
    assembly = folder / "device.s"
    lines = assembly.read_bytes().decode(errors="replace").split("\n") if assembly.exists() else []

    def at_source(message: re.Match[str]) -> str:
        before = lines[: int(message[1])]
        place = next(
            (found[1] for line in reversed(before) if (found := _LOCATION.match(line))), ""
        )
        return f"{place}: {message[2]}, in `{before[-1].strip()}`" if place else message[0]

    return re.sub(r"(?m)^(?:device\.s|<inline asm>):(\d+):\d+: (.*)", at_source, output)


def _split_output(output: str) -> tuple[str, str]:
    """Clang's messages, and the IR that it printed among them."""
    before, *dumps = _IR_DUMP.split(output)
    dump = dumps[-1] if dumps else ""
    end = match.start() if (match := _IR_END.search(dump)) else len(dump)
    return before + dump[end:], dump[:end]
