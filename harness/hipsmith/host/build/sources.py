"""Sources to device code and host code, side by side."""

import functools
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from hipsmith.errors import CannotJudgeError, HipsmithError
from hipsmith.host.build import cuda_dialect
from hipsmith.host.build import flags as compiler_flags
from hipsmith.host.build.diagnosis import diagnose, diagnose_link
from hipsmith.host.build.headers import INCLUDE_DIR, header_flags, headers_key
from hipsmith.host.build.hipify import hipify
from hipsmith.host.build.places import Origin, SourceMap
from hipsmith.target import Target
from hipsmith.toolchain import Clang, DeviceCode, ToolError
from hipsmith.toolchain.device import DeviceIr, device_flags, device_ir
from hipsmith.toolchain.front_end import Headers, Source, is_self_contained, with_its_headers
from hipsmith.toolchain.host import UndefinedSymbolError, host_flags, host_object, link_extension
from hipsmith.toolchain.library import Progress, compile_objects

RUNTIME = Path(__file__).with_name("runtime")
_RECENT_CDNA = re.compile(r"gfx9(?:0a|[45]\d)")  # the GPUs that our headers are right for
# Calls to runtime/device_memory.cpp before each load and store.
_WATCH_ACCESSES = [
    word
    for part in ("type=1", "trace-loads", "trace-stores")
    for word in ("-Xclang", f"-fsanitize-coverage-{part}")
]

RTC_FLAG = "-D__HIPCC_RTC__"  # such a source gets no header that it does not include

Result = TypeVar("Result")


@dataclass(frozen=True)
class Unit:
    """One file for the compiler."""

    name: str
    text: str
    is_hip: bool
    flags: Sequence[str]
    implicit: Sequence[str] = ()  # headers that torch puts first
    is_hipified: bool = False  # torch translates it, and the headers of its own that it includes
    card: Target | None = None  # the NVIDIA GPU that it was written for


@dataclass(frozen=True)
class Build:
    objects: list[Path]  # the host's code
    device_ir: list[tuple[DeviceIr, SourceMap]]  # of each unit, for each architecture

    def device_code(self) -> list[tuple[DeviceCode, SourceMap]]:
        """An error for any of a unit's architectures fails the build, as it does on the server."""
        return [(_diagnosed(functools.partial(_code_of, ir), at), at) for ir, at in self.device_ir]

    def code_for(self, target: Target) -> list[tuple[DeviceCode, SourceMap]]:
        return [each for each in self.device_code() if each[0].target == target]

    def code_object(self, target: Target) -> DeviceCode:
        """Of a single unit. One that is for another GPU fails only when it is loaded."""
        for code, _ in [*self.code_for(target), *self.device_code()]:
            return code
        raise CannotJudgeError(f"this build is for no GPU like the emulator's {target.name}")


def runtime_objects(progress: Progress | None = None, sources: Sequence[Path] = ()) -> list[Path]:
    """By default, those that every extension is linked with."""
    flags = ["-std=c++17", "-O1", "-fPIC", "-fno-stack-protector"]
    usual = [each for each in sorted(RUNTIME.rglob("*.cpp")) if each.name != "server.cpp"]
    return compile_objects(sources or usual, [INCLUDE_DIR], flags, progress)


def build(
    units: Sequence[Unit],
    origin: Origin,
    clang: Clang,
    target: Target,
    *,
    for_host: bool = True,
    in_a_hurry: bool = False,
    redirect: Callable[[str], str] = str,
) -> Build:
    """A build `in_a_hurry` leaves the machine code, and its errors, to `Build.device_code`.

    `redirect` turns the server's paths in a text or a flag into local ones.
    """

    def for_gpu(unit: Unit, gpu: Target) -> DeviceIr:
        ir = device_ir(_source(unit, clang, lambda own: device_flags(own, clang, gpu)), gpu)
        if not in_a_hurry:
            _code_of(ir)
        return ir

    def for_cpu(unit: Unit) -> Path:
        gpu = target if unit.is_hip else None
        return host_object(
            _source(unit, clang, lambda own: host_flags([*own, *_WATCH_ACCESSES], clang, gpu))
        )

    objects: list[Future[Path]] = []
    kernels: list[tuple[Future[DeviceIr], SourceMap]] = []
    with ThreadPoolExecutor() as pool:
        for unit in units:
            sources = SourceMap(unit.name, unit.text, origin)
            local = replace(unit, text=redirect(unit.text), flags=list(map(redirect, unit.flags)))
            names = compiler_flags.architectures(unit.flags, target) if unit.is_hip else []
            for name in filter(_RECENT_CDNA.fullmatch, names):
                job = functools.partial(for_gpu, local, replace(target, architecture=name))
                kernels.append((pool.submit(_diagnosed, job, sources), sources))
            if for_host:
                objects.append(pool.submit(_diagnosed, functools.partial(for_cpu, local), sources))
    _raise_worst([*(job for job, _ in kernels), *objects])
    return Build([job.result() for job in objects], [(job.result(), at) for job, at in kernels])


def link(built: Build, origin: Origin) -> Path:
    inputs = [*built.objects, *runtime_objects()]
    return _diagnosed(lambda: link_extension(inputs), SourceMap("", "", origin))


def _source(unit: Unit, clang: Clang, complete: Callable[[list[str]], list[str]]) -> Source:
    """`complete` adds to a unit's flags those for the host or for a GPU."""
    translate = functools.partial(hipify, only_names=unit.card is not None)
    text = translate(unit.text, unit.name) if unit.is_hipified else unit.text
    given = compiler_flags.usable(unit.flags)

    def make(own: list[str], found: Headers) -> Source:
        headers = _hipified(found, translate) if unit.is_hipified else found
        visible = "\n".join([text, *(each.decode("latin-1") for each in headers.values())])
        ours = header_flags("" if RTC_FLAG in own else visible, unit.implicit)
        if unit.card and unit.is_hip and not cuda_dialect.has_hip_branch(visible):
            ours = [*cuda_dialect.header_flags(unit.card, " ".join([visible, *own])), *ours]
        flags = complete([compiler_flags.STANDARD, *ours, *own])
        return Source(unit.name, text, flags, clang, headers_key(), headers)

    if is_self_contained(text, given):
        return make(given, {})
    source = with_its_headers(functools.partial(make, given))
    # Folders that gave nothing are left out of the key: a temporary one's name is new in each run.
    bare = compiler_flags.without_folders(given)
    return source if source.headers or bare == given else make(bare, {})


def _code_of(ir: DeviceIr) -> DeviceCode:
    return ir.code


def _hipified(headers: Headers, translate: Callable[[str, str], str]) -> Headers:
    return {
        path: translate(data.decode(errors="replace"), path.name).encode()
        for path, data in headers.items()
    }


def _diagnosed(job: Callable[[], Result], sources: SourceMap) -> Result:
    try:
        return job()
    except ToolError as error:
        raise diagnose(error.output, sources) from None
    except UndefinedSymbolError as error:
        raise diagnose_link(error.symbol, sources) from None


def _raise_worst(jobs: Sequence[Future[Any]]) -> None:
    """A real error in one file would fail the build whatever we lack for another."""
    errors = [error for job in jobs if (error := job.exception())]
    if errors:
        raise min(errors, key=lambda each: each.exit_code if isinstance(each, HipsmithError) else 0)
