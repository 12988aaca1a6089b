"""A driver with which Triton compiles for an NVIDIA GPU, and launches nothing."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import triton
from triton.backends.nvidia.compiler import get_ptxas
from triton.backends.nvidia.driver import CudaDriver

from hipsmith.errors import CannotJudgeError
from hipsmith.host.build.places import Place
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.triton.cache import KernelCache
from hipsmith.host.triton.compiler import Compiler
from hipsmith.host.triton.sources import SUBMISSION, PythonSources, name_files
from hipsmith.nvidia.sass import Listings, disassemble
from hipsmith.nvidia.tools import Run, run_compiler
from hipsmith.nvidia.usage import read_usage
from hipsmith.results.record import KernelUsage
from hipsmith.target import Target

Report = Callable[[list[KernelUsage]], None]


def connect(
    patches: Patches, invocation: Invocation, target: Target, report: Report, *, sass: bool
) -> None:
    submission = invocation.submission
    cache = KernelCache(lambda: submission, [])
    starts = name_files(patches, lambda file: SUBMISSION if file == str(submission) else file)
    compiler = _Compiler(patches, lambda: invocation, cache, starts, target)
    compiler.report, compiler.sass = report, sass
    driver = _Driver(target)
    patches.set(triton.runtime.driver, _active=driver, _default=driver)
    patches.set(triton.testing, do_bench=_bench)
    cache.install(patches)


class _Compiler(Compiler):
    report: Report
    sass: bool

    def compile(self, *arguments: Any, **named: Any) -> Any:
        compiled = super().compile(*arguments, **named)
        ptx, facts = compiled.asm["ptx"], compiled.metadata
        # Triton drops what ptxas says, so it is asked again.
        code = re.findall(r"^\.target (\w+)", ptx, re.MULTILINE)[0]
        command = [get_ptxas(facts.target.arch).path, "-v", f"--gpu-name={code}"]
        run = run_compiler(
            command, "kernel.ptx", ptx, key=triton.__version__, keep=_require_success
        )
        listings = self._listings(compiled.kernel) if self.sass else {}
        name, usage = _name_of(compiled), read_usage(run.output, self._target, listings)
        self.report([dataclasses.replace(each, name=name, shared=facts.shared) for each in usage])
        return compiled

    def _listings(self, cubin: bytes) -> Listings:
        invocation = self._invocation()
        sources = PythonSources(Place(str(invocation.submission), None))
        try:
            return disassemble([cubin], sources.place_instruction)
        except CannotJudgeError as error:
            invocation.abort(error)


class _Driver(CudaDriver):  # type: ignore[misc]
    """NVIDIA's own, but for the parts that it would build against libcuda."""

    def __init__(self, target: Target) -> None:
        self.utils, self._target = self, target

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self._target.capability

    def get_device_properties(self, device: int) -> dict[str, int]:
        target = self._target
        return {
            "warpSize": target.wave_size,
            "multiprocessor_count": target.compute_units,
            "max_shared_mem": target.lds_bytes,
            "max_num_regs": target.simds * target.registers * target.wave_size,
        }

    def get_benchmarker(self) -> Callable[..., Any]:
        return _bench

    def load_binary(self, name: str, binary: bytes, shared: int, device: int) -> tuple[int, ...]:
        return 1, 1, 0, 0, self._target.max_threads

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        return lambda *_: None


def _bench(call: Callable[[], object], *_: object, quantiles: Any = None, **__: object) -> Any:
    """One call, so that `autotune` compiles every configuration."""
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


def _name_of(compiled: Any) -> str:
    """With the constants that the kernel's source declares, and its warps."""
    source = compiled.src
    parameters = getattr(getattr(source, "fn", None), "params", ())
    settings = [
        f"{each.name}={source.constants[each.num,]}"
        for each in parameters
        if each.is_constexpr and (each.num,) in source.constants
    ]
    return f"{compiled.name}<{', '.join([*settings, f'num_warps={compiled.metadata.num_warps}'])}>"


def _require_success(run: Run) -> bool:
    if not run.succeeded:
        raise CannotJudgeError(f"ptxas cannot work here: {run.output.strip()}")
    return True
