"""`load_inline` and `load`, building for the emulator instead of for a GPU."""

import ctypes
import os
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.build import flags
from hipsmith.host.build.sources import Unit

if TYPE_CHECKING:  # they import numpy, which a build ahead of the worker can do without
    from hipsmith.host.device.device import Device
    from hipsmith.host.hip.builder import Builder

Text = str | Sequence[str] | None
Flags = Sequence[str] | None

_FOR_HIPCC = (".cu", ".hip")
_TORCH_HEADER = ("torch/extension.h",)


class Extensions:
    """The libraries that one submission builds. The two public methods have torch's signatures."""

    def __init__(self, device: "Device", builder: "Builder") -> None:
        self._device, self._builder = device, builder

    def load_inline(
        self,
        name: str,
        cpp_sources: Text,
        cuda_sources: Text = None,
        sycl_sources: Text = None,
        functions: Text | Mapping[str, str] = None,
        extra_cflags: Flags = None,
        extra_cuda_cflags: Flags = None,
        extra_sycl_cflags: Flags = None,
        extra_ldflags: Flags = None,
        extra_include_paths: Flags = None,
        build_directory: str | None = None,
        verbose: bool = False,
        with_cuda: bool | None = None,
        with_sycl: bool | None = None,
        is_python_module: bool = True,
        with_pytorch_error_handling: bool = True,
        keep_intermediates: bool = True,
        use_pch: bool = False,
        no_implicit_headers: bool = False,
    ) -> Any:
        common = _common_flags(extra_cflags, extra_include_paths)
        implicit = () if no_implicit_headers else _TORCH_HEADER
        main = "\n".join(_listed(cpp_sources) + _bindings(functions))
        is_hipified = bool(cuda_sources if with_cuda is None else with_cuda)
        units = [_cpp_unit("main.cpp", main, common, implicit, is_hipified)] if main.strip() else []
        if cuda_sources:
            for_hip = flags.torch_hip_flags(common, flags.split(extra_cuda_cflags))
            text = "\n".join(_listed(cuda_sources))
            units.append(Unit("source.cu", text, True, for_hip, implicit, is_hipified))
        return self._load(name, units, build_directory, is_python_module)

    def load(
        self,
        name: str,
        sources: Text,
        extra_cflags: Flags = None,
        extra_cuda_cflags: Flags = None,
        *,
        extra_include_paths: Flags = None,
        build_directory: str | None = None,
        with_cuda: bool | None = None,
        is_python_module: bool = True,
        **_: Any,
    ) -> Any:
        units, paths = [], [Path(each) for each in _listed(sources)]
        has_kernels = any(path.suffix in _FOR_HIPCC for path in paths)
        is_hipified = has_kernels if with_cuda is None else with_cuda
        for path in paths:
            common = _common_flags(extra_cflags, [*(extra_include_paths or ()), str(path.parent)])
            text = path.read_text(errors="replace")
            if path.suffix in _FOR_HIPCC:
                for_hip = flags.torch_hip_flags(common, flags.split(extra_cuda_cflags))
                units.append(Unit(path.name, text, True, for_hip, (), is_hipified))
            else:
                units.append(_cpp_unit(path.name, text, common, (), is_hipified))
        return self._load(name, units, build_directory, is_python_module)

    def _load(self, name: str, units: list[Unit], folder: str | None, is_module: bool) -> Any:
        invocation = self._device.invocation
        if invocation.failure:
            invocation.abort(invocation.failure)
        try:
            path = self._builder.library(f"{Path(name).name}.so", units)
            library = _open(path)
            if folder:
                link = Path(folder, path.name)
                link.unlink(missing_ok=True)
                link.symlink_to(path)
            return _module(name, library, path) if is_module else str(path)
        except HipsmithError as error:
            invocation.abort(error)


def _open(path: Path) -> ctypes.PyDLL:
    """The library's constructors tell the HIP runtime of its kernels."""
    try:
        return ctypes.PyDLL(str(path))
    except OSError as error:
        raise CannotJudgeError(f"the host code cannot be loaded: {error}") from error


def _module(name: str, library: ctypes.PyDLL, path: Path) -> types.ModuleType:
    module = types.ModuleType(name)
    module.__file__ = str(path)
    library.hipsmith_fill_module.restype = ctypes.py_object
    if not library.hipsmith_fill_module(ctypes.py_object(module)):
        raise SubmissionError(
            f"the extension {name} defines no module: pass functions=[...], "
            "write a PYBIND11_MODULE, or pass is_python_module=False"
        )
    return module


def _listed(text: Text | Mapping[str, str]) -> list[str]:
    return [os.fspath(text)] if isinstance(text, str | Path) else list(text or ())


def _bindings(functions: Text | Mapping[str, str]) -> list[str]:
    if functions is None:
        return []
    definitions = "".join(f' m.def("{name}", {name});' for name in _listed(functions))
    return [f'#line 1 "<functions>"\nPYBIND11_MODULE(module, m) {{{definitions} }}']


def _common_flags(given: Flags, folders: Flags) -> list[str]:
    includes = (f"-I{Path(folder).absolute()}" for folder in folders or ())
    return [*flags.COMMON, *flags.split(given), *includes]


def _cpp_unit(
    name: str, text: str, common: list[str], implicit: Sequence[str], is_hipified: bool
) -> Unit:
    """C++, unless the file chose a compiler that reads it as HIP."""
    reads_hip = "hipcc" in os.environ.get("CXX", "") or bool({"hip", "-xhip"} & set(common))
    return Unit(name, text, reads_hip and "__global__" in text, common, implicit, is_hipified)
