"""The process as a submission finds it, in place of a machine with ROCm."""

import builtins
import contextlib
import ctypes
import sys
import threading
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import torch

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.host import STAND_INS
from hipsmith.host.build import flags
from hipsmith.host.device.device import Device, Schedule
from hipsmith.host.device.invocation import Abort, Invocation
from hipsmith.host.hip import flydsl
from hipsmith.host.hip.builder import Builder
from hipsmith.host.hip.installation import Installation, out_of_reach
from hipsmith.host.libraries.real_library import RealLibrary
from hipsmith.host.libraries.stand_ins import StandIns
from hipsmith.host.sandbox.patches import Patches, Scope
from hipsmith.host.torch import cuda as torch_cuda
from hipsmith.host.torch import streams as torch_streams
from hipsmith.host.torch.bridge import Bridge
from hipsmith.host.torch.extension import Extensions
from hipsmith.host.torch.operators import Operators
from hipsmith.host.torch.tensors import TrackedTensors
from hipsmith.host.triton import Triton
from hipsmith.target import Target
from hipsmith.toolchain import Clang

_GPU_COMPILERS = {"tilelang": "TileLang", "hip": "hip-python"}


class _FailedImport(SubmissionError):
    kind = "exception"


class Host:
    """Takes the process over for good. Each worker forked from it then begins one submission."""

    def __init__(self, root: Path, clang: Clang, schedule: Schedule, target: Target) -> None:
        self._root, self._clang, self._schedule, self._target = root, clang, schedule, target
        self.patches = Patches()
        self._is_running = False
        self._extensions: Extensions | None = None
        self._stand_ins = StandIns(root / STAND_INS, self)
        self._checkouts = {each: each.checkout() for each in self._stand_ins.libraries.values()}
        self.device: Device
        self.tensors: TrackedTensors
        self.triton = Triton(lambda: self.device, target)

        torch_cuda.pretend(target, self._lack, self._synchronize)
        torch_cuda.watch_constructors(self._put_on_host)
        Operators.install()
        vars(torch).update(set_default_device=self._set_default_device)
        self._replace_cpp_extension()
        sys.meta_path[:0] = self._stand_ins, self.triton
        sys.addaudithook(self._audit)

    def begin(self, invocation: Invocation) -> None:
        """Give a submission its device."""
        self._import = builtins.__import__
        self.device = Device(invocation, self._schedule, self._target)
        self.tensors = TrackedTensors(self.device)
        self.device.forget_freed = self.tensors.storages.forget_freed
        builder = Builder(self.device, self._root, self._clang)
        self._extensions = Extensions(self.device, builder)
        self._rocm = Installation(self.device, builder)
        torch_streams.Stream.streams = self.device.streams
        Bridge.current = Bridge(self.device, self.tensors.storages)
        for library, checkout in self._checkouts.items():
            if checkout:
                self._stand_ins.retire(library)
                sys.meta_path.insert(0, real := RealLibrary(library, checkout, self.device))
                self.triton.renames.append(real.copy.original)

    def run(self, invocation: Invocation, code: Callable[[], Any]) -> Any:
        """Run some of the submission's code. A failure that it caught is raised all the same."""
        self.device.invocation = invocation
        try:
            with self._running():
                result = code()
        except (Exception, Abort, SystemExit) as error:
            # After a stopped kernel, an exception is a consequence and no news.
            if not (invocation.failure or invocation.stopped):
                if meaning := invocation.meaning_of(error):
                    raise meaning from error
                raise
            result = None
        if invocation.failure:
            raise invocation.failure
        return result

    def stand_in(self, work: str, function: Callable[[], Any], arguments: Any) -> Any:
        if not self._is_submission():
            return function()
        if caveat := self._stand_ins.caveat(work):
            self.device.invocation.add_once(caveat)
        return self.tensors.stand_in(work, function, arguments)

    def lacks_stand_in(self, name: str) -> NoReturn:
        caveat = self._stand_ins.caveat(name)
        advice = f"; {caveat.advice}" if caveat else ""
        self._abort(f"the workspace's {STAND_INS}/ has no {name}{advice}")

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        self._is_running, builtins.__import__ = True, self._guarded_import
        try:
            with self.patches.running(Scope.SUBMISSION), self.tensors:
                yield
        finally:
            self._is_running, builtins.__import__ = False, self._import
            self.tensors.end_call()
            self._rocm.review(sys.exception())
            ctypes.CDLL(None).fflush(None)

    def _is_submission(self) -> bool:
        return self._is_running and threading.get_ident() == self.device.invocation.thread

    def _lack(self, what: str) -> NoReturn:
        self._abort(f"{what} cannot be emulated; this file needs a GPU")

    def _abort(self, message: str) -> NoReturn:
        if self._is_submission():
            self.device.invocation.abort(CannotJudgeError(message))
        raise CannotJudgeError(message)

    def _guarded_import(self, name: str, globals: Any = None, *more: Any, **named: Any) -> Any:
        if not globals or globals.get("__name__") != "submission":
            return self._import(name, globals, *more, **named)
        package = name.partition(".")[0]
        if package in _GPU_COMPILERS:
            self._lack(_GPU_COMPILERS[package])
        try:
            return self._import(name, globals, *more, **named)
        except ImportError as error:
            if package in self._stand_ins.names and isinstance(error, ModuleNotFoundError):
                self.lacks_stand_in(name)
            if error.name == "flydsl":
                self._abort(f"this file needs FlyDSL: run {flydsl.INSTALL}")
            if "triton" in (package, error.name) and not sys.modules.get("triton"):
                self.triton.note_missing(error)
            elif isinstance(error, ModuleNotFoundError) and self._server_lacks(error.name or ""):
                self.device.invocation.explain(
                    error, _FailedImport(f"ModuleNotFoundError: {error}")
                )
            raise

    def _server_lacks(self, module: str) -> bool:
        """Of a module that is missing here: whether its package is here as the server has it."""
        return module.startswith("triton.") or any(
            checkout and module.startswith(f"{each.name}.") and not module.startswith(each.built)
            for each, checkout in self._checkouts.items()
        )

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_running and (what := out_of_reach(event, arguments)) and self._is_submission():
            self._lack(what)

    def _synchronize(self, device: Any = None) -> None:
        if self._is_submission():
            self.device.synchronize()

    def _put_on_host(self, tensor: torch.Tensor) -> torch.Tensor:
        return self.tensors.put_on_host(tensor) if self._is_submission() else tensor

    def _set_default_device(self, device: Any) -> None:
        if self._is_submission():
            self.tensors.default_is_gpu = device is not None and str(device) != "cpu"

    def _replace_cpp_extension(self) -> None:
        """Whole, since importing the real module takes a third of a second."""

        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if name in ("load", "load_inline"):
                return getattr(self._extensions, name)
            self._lack(f"torch.utils.cpp_extension.{name}")

        module = types.ModuleType("torch.utils.cpp_extension")
        vars(module).update(
            __getattr__=attribute, ROCM_HOME="/opt/rocm", CUDA_HOME=None, IS_HIP_EXTENSION=True
        )
        # What torch.cuda._compile_kernel asks for.
        vars(module).update(
            include_paths=lambda *_, **__: [],
            COMMON_NVCC_FLAGS=[],
            COMMON_HIPCC_FLAGS=list(flags.FOR_HIP),
        )
        sys.modules[module.__name__] = vars(torch.utils)["cpp_extension"] = module
