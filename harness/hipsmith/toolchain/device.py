"""What the compiler makes of a HIP source's device half."""

import contextlib
import functools
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hipsmith.target import Target
from hipsmith.toolchain.back_end import generate, key_of, link_code_object, optimiser_settings
from hipsmith.toolchain.cache import cached, content_key, is_cached
from hipsmith.toolchain.clang import Clang, ToolError, run_tool, split_llvm_options
from hipsmith.toolchain.code import DeviceCode
from hipsmith.toolchain.front_end import Source, with_its_headers
from hipsmith.toolchain.ir import ANCHOR, as_rocms_clang_writes_it, with_one_kernel
from hipsmith.toolchain.rocm import RocmLlvm

_DEVICE_FLAGS = (
    *("--cuda-device-only", "-fuse-cuid=none", "-gline-tables-only", "-fdebug-compilation-dir=."),
    "-fno-discard-value-names",
)
_AS_IR = ("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "device.ll")


@dataclass(frozen=True)
class DeviceIr:
    """A source that the front end has accepted. Its machine code is generated on demand."""

    file: Path
    target: Target
    settings: list[str]  # for the back end
    key: str  # of the whole file's machine code

    @functools.cached_property
    def code(self) -> DeviceCode:
        return self._generated(self.key, self.file.read_bytes)

    def alone(self, kernel: str) -> DeviceCode | None:
        """One kernel's code, if that comes sooner. It counts only once `holds` agrees."""
        is_ready = is_cached("machine-code", self.key)
        if not is_ready and (ir := with_one_kernel(self.file.read_bytes(), kernel.encode())):
            with contextlib.suppress(ToolError):  # the whole file's build will say what is wrong
                return self._generated(content_key(self.key, kernel), lambda: ir)
        return None

    def holds(self, alone: DeviceCode) -> bool:
        """Whether the whole file's code has this kernel and all that it calls, byte for byte."""
        whole, part = self.code.elf.contents(), alone.elf.contents()
        return all(whole.get(name) == part[name] for name in part if not name.startswith(ANCHOR))

    def _generated(self, key: str, ir: Callable[[], bytes]) -> DeviceCode:
        folder = cached(
            "machine-code", key, lambda to: generate(to, ir(), self.settings, self.target)
        )
        return DeviceCode(
            listing=(folder / "device.s").read_bytes().decode(errors="replace"),
            code_object=(folder / "device.so").read_bytes(),
            target=self.target,
            lowered_ir=(folder / "lowered.ll").read_bytes().decode(),
        )


def hip_flags(target: Target) -> list[str]:
    """What hipcc passes unless told otherwise.

    Contraction is clang's own default for HIP, which fuses across statements but honours pragmas;
    naming it would switch the back end's fusion as well.
    """
    return ["-x", "hip", f"--offload-arch={target.architecture}", "-nogpuinc", "-nogpulib", "-O3"]


def device_flags(flags: Sequence[str], clang: Clang, target: Target) -> list[str]:
    return [*hip_flags(target), *flags, *clang.system_flags, *_DEVICE_FLAGS]


def compile_device(
    text: str,
    flags: Sequence[str] = (),
    *,
    target: Target,
    clang: Clang | None = None,
    installed_key: str = "",
) -> DeviceCode:
    """Compile HIP text as it is, with no header that it does not include."""
    clang = clang or Clang.find()
    make = functools.partial(Source, "source.hip", text, device_flags(flags, clang, target), clang)
    return device_ir(with_its_headers(functools.partial(make, installed_key)), target).code


def device_ir(source: Source, target: Target) -> DeviceIr:
    """Parse a source whose flags are `device_flags`."""

    def build(folder: Path) -> None:
        settings = source.compile(folder, lambda each: _write_ir(source.clang, each, folder))
        ir = as_rocms_clang_writes_it((folder / "device.ll").read_bytes())
        (folder / "device.ll").write_bytes(ir)
        (folder / "plan").write_bytes(msgspec.json.encode([settings, key_of(ir, settings, target)]))

    folder = cached("ir", content_key(source.key, RocmLlvm.find().key), build)
    plan = msgspec.json.decode((folder / "plan").read_bytes(), type=tuple[list[str], str])
    return DeviceIr(folder / "device.ll", target, *plan)


def assemble(assembly: str, target: Target) -> DeviceCode:
    """Assemble hand-written text that holds its own kernel descriptors and metadata."""
    llvm = RocmLlvm.find()

    def build(folder: Path) -> None:
        (folder / "device.s").write_bytes(assembly.encode())
        llvm.run(["assemble", target.architecture], folder)
        link_code_object(folder)

    folder = cached("code", content_key(llvm.key, target.architecture, assembly), build)
    return DeviceCode(assembly, (folder / "device.so").read_bytes(), target, compiled=False)


def _write_ir(clang: Clang, arguments: Sequence[str], folder: Path) -> list[str]:
    """Run the front end alone, and return the back end's settings.

    Only the driver knows what all its flags come to, so it is asked for the front end's command.
    """
    plan = clang.run([*arguments, *_AS_IR, "-###"], folder)
    command = next((line for line in plan.splitlines() if '"-cc1"' in line), None)
    if command is None:
        raise ToolError(plan)
    front_end, options = split_llvm_options(shlex.split(command.replace("\\$", "$")))
    run_tool(front_end, folder)
    return [*optimiser_settings(front_end), *options]
