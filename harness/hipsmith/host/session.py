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
from hipsmith.host.torch import bridge
from hipsmith.host.torch.cuda import patch_cuda
from hipsmith.host.torch.extension import Extensions, build_for_emulator
from hipsmith.host.torch.tensors import TrackedTensors
from hipsmith.host.triton.support import Triton
from hipsmith.target import Target
from hipsmith.toolchain import Clang

_GPU_COMPILERS = {"tilelang": "TileLang", "hip": "hip-python"}
_REACHING_FOR_ROCM = ("ctypes.dlopen", "os.system", "subprocess.Popen")


class _FailedImport(SubmissionError):
    kind = "exception"


class Host:
    """Made once in a process. Each worker that is forked from it then begins one submission."""

    def __init__(self, root: Path, clang: Clang, schedule: Schedule, target: Target) -> None:
        self._root, self._clang = root, clang
        self.patches, self.device = Patches(), Device(target, schedule)
        self.tensors = TrackedTensors(self.device)
        self.device.forget_freed = self.tensors.storages.forget_freed
        self.extensions = Extensions(
            lambda: self.device.invocation, lambda asked: build_for_emulator(self._builder, asked)
        )
        self._stand_ins = StandIns(root / STAND_INS, self)
        self._checkouts = {each: each.checkout() for each in self._stand_ins.libraries.values()}

        patch_cuda(self.patches, self.device, self._unsupported)
        self.tensors.patch(self.patches)
        self.patches.set(
            bridge, dispatch=bridge.Bridge(self.device, self.tensors.storages).dispatch
        )
        self._replace_cpp_extension()
        self.triton = Triton(self.patches, self.device)
        self.patches.find_modules(self._stand_ins.find)
        self.patches.wrap(builtins, "__import__", self._guarded_import, Scope.SUBMISSION)
        self.patches.audit(_REACHING_FOR_ROCM, self._audit, Scope.SUBMISSION)

    def begin(self, invocation: Invocation) -> None:
        """Give a submission its compilers and libraries."""
        self.device.invocation = invocation
        builder = self._builder = Builder(self.device, self._root, self._clang)
        self._rocm = Installation(self.device, builder)
        for library, checkout in self._checkouts.items():
            if checkout:
                self._stand_ins.retire(library)
                real = RealLibrary(library, checkout, self.device)
                self.patches.find_modules(real.find)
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

    def missing_from_stand_in(self, name: str) -> NoReturn:
        caveat = self._stand_ins.caveat(name)
        advice = f"; {caveat.advice}" if caveat else ""
        self._abort(f"the workspace's {STAND_INS}/ has no {name}{advice}")

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with self.patches.running(Scope.SUBMISSION), self.tensors.watching():
                yield
        finally:
            self.tensors.end_call()
            self._rocm.review(sys.exception())
            ctypes.CDLL(None).fflush(None)

    def _is_submission(self) -> bool:
        is_its_thread = threading.get_ident() == self.device.invocation.thread
        return is_its_thread and self.patches.scope is Scope.SUBMISSION

    def _unsupported(self, what: str) -> NoReturn:
        self._abort(f"{what} cannot be emulated; this file needs a GPU")

    def _abort(self, message: str) -> NoReturn:
        if self._is_submission():
            self.device.invocation.abort(CannotJudgeError(message))
        raise CannotJudgeError(message)

    def _guarded_import(
        self, load: Any, name: str, globals: Any = None, *more: Any, **named: Any
    ) -> Any:
        if not globals or globals.get("__name__") != "submission":
            return load(name, globals, *more, **named)
        package = name.partition(".")[0]
        if package in _GPU_COMPILERS:
            self._unsupported(_GPU_COMPILERS[package])
        try:
            return load(name, globals, *more, **named)
        except ImportError as error:
            if package in self._stand_ins.names and isinstance(error, ModuleNotFoundError):
                self.missing_from_stand_in(name)
            if error.name == "flydsl":
                self._abort(f"this file needs FlyDSL: run {flydsl.INSTALL}")
            if "triton" in (package, error.name) and not sys.modules.get("triton"):
                self.triton.note_missing(error)
            elif isinstance(error, ModuleNotFoundError) and self._is_missing_on_server(
                error.name or ""
            ):
                self.device.invocation.explain(
                    error, _FailedImport(f"ModuleNotFoundError: {error}")
                )
            raise

    def _is_missing_on_server(self, module: str) -> bool:
        """Of a module that is missing here: whether its package is here as the server has it."""
        return module.startswith("triton.") or any(
            checkout and module.startswith(f"{each.name}.") and not module.startswith(each.built)
            for each, checkout in self._checkouts.items()
        )

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (what := out_of_reach(event, arguments)) and self._is_submission():
            self._unsupported(what)

    def _replace_cpp_extension(self) -> None:
        """Whole, since importing the real module takes a third of a second."""

        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if name in ("load", "load_inline"):
                return getattr(self.extensions, name)
            self._unsupported(f"torch.utils.cpp_extension.{name}")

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
        self.patches.set_item(sys.modules, module.__name__, module)
        self.patches.set(torch.utils, cpp_extension=module)
