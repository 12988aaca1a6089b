"""`load_inline` and `load`, building for the emulator instead of for a GPU."""

import ctypes
import os
import shutil
import tempfile
import threading
import time
import types
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host import flags
from hipsmith.host.build import Unit, build
from hipsmith.host.device import Device
from hipsmith.host.literals import Literals
from hipsmith.host.places import Origin
from hipsmith.results.record import Finding
from hipsmith.target import Target
from hipsmith.toolchain import Clang

Text = str | Sequence[str] | None
Flags = Sequence[str] | None

_TORCH_HEADER = ("torch/extension.h",)


class Extensions:
    """The libraries that one submission builds. The two public methods have torch's signatures."""

    def __init__(self, device: Device, root: Path, clang: Clang) -> None:
        self._device, self._root, self._clang = device, root, clang
        self._literals = Literals(device.activity.submission.read_bytes())
        self._opened: dict[Path, tuple[ctypes.PyDLL, Path]] = {}
        self._folder = tempfile.TemporaryDirectory()  # for copies under the names that torch gives
        self._opening = threading.Lock()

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
        units = [_cpp_unit("main.cpp", main, common, implicit)] if main.strip() else []
        if cuda_sources:
            for_hip = common + flags.split(extra_cuda_cflags)
            units.append(
                Unit("source.hip", "\n".join(_listed(cuda_sources)), True, for_hip, implicit)
            )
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
        is_python_module: bool = True,
        **_: Any,
    ) -> Any:
        units = []
        for path in map(Path, _listed(sources)):
            common = _common_flags(extra_cflags, [*(extra_include_paths or ()), str(path.parent)])
            text = path.read_text(errors="replace")
            if path.suffix in (".cu", ".hip"):
                units.append(Unit(path.name, text, True, common + flags.split(extra_cuda_cflags)))
            else:
                units.append(_cpp_unit(path.name, text, common, ()))
        return self._load(name, units, build_directory, is_python_module)

    def _load(self, name: str, units: list[Unit], folder: str | None, is_module: bool) -> Any:
        activity = self._device.activity
        if activity.failure:
            activity.abort(activity.failure)
        try:
            library, path = self._open(name, units)
            if folder:
                link = Path(folder, path.name)
                link.unlink(missing_ok=True)
                link.symlink_to(path)
            return _module(name, library, path) if is_module else str(path)
        except HipsmithError as error:
            activity.abort(error)

    def _open(self, name: str, units: list[Unit]) -> tuple[ctypes.PyDLL, Path]:
        activity = self._device.activity
        origin = Origin(activity.submission, self._literals, self._root, activity.line())
        started = time.monotonic()
        built = build(units, origin, self._clang, self._device.target)
        activity.started += time.monotonic() - started  # the time limit is not for compiling
        with self._opening:
            if built.library not in self._opened:
                if built.foreign_target:
                    activity.add(_rebuilt(built.foreign_target, self._device.target, origin))
                self._device.load(built)
                path = Path(tempfile.mkdtemp(dir=self._folder.name), f"{Path(name).name}.so")
                try:
                    shutil.copyfile(built.library, path)
                    self._opened[built.library] = ctypes.PyDLL(str(path)), path
                except OSError as error:
                    raise CannotJudgeError(f"the host code cannot be loaded: {error}") from error
            return self._opened[built.library]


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
    return [*flags.split(given), *(f"-I{Path(folder).absolute()}" for folder in folders or ())]


def _cpp_unit(name: str, text: str, common: list[str], implicit: Sequence[str]) -> Unit:
    """C++, unless the file chose a compiler that reads it as HIP."""
    is_hip = "hipcc" in os.environ.get("CXX", "") or bool({"hip", "-xhip"} & set(common))
    return Unit(name, text, is_hip and "__global__" in text, common, implicit)


def _rebuilt(foreign: str, target: Target, origin: Origin) -> Finding:
    return Finding(
        "target",
        "warning",
        f"this build is for {foreign}; it was rebuilt for {target.architecture}, and gets no time",
        str(origin.path),
        origin.line,
        advice=f"to run on an {target.name}, it needs --offload-arch={target.architecture}",
    )
