"""The process as a submission finds it, in place of a machine with ROCm."""

import contextlib
import ctypes
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from hipsmith.host.device.device import Device, Schedule
from hipsmith.host.device.invocation import Abort, Invocation
from hipsmith.host.hip.builder import Builder
from hipsmith.host.hip.installation import Installation
from hipsmith.host.libraries.imports import Libraries
from hipsmith.host.sandbox.patches import Patches, Scope
from hipsmith.host.sandbox.redirects import Redirects
from hipsmith.host.torch import bridge
from hipsmith.host.torch.cpp_extension import patch_cpp_extension
from hipsmith.host.torch.cuda import patch_cuda
from hipsmith.host.torch.cuda_on_cpu import CudaOnCpu
from hipsmith.host.torch.extension import Extensions, build_for_emulator
from hipsmith.host.torch.serialization import patch_serialization
from hipsmith.host.torch.tensors import TrackedTensors
from hipsmith.host.triton.support import Triton
from hipsmith.target import Target
from hipsmith.toolchain import Clang


class Host:
    """Made once in a process. Each worker that is forked from it then begins one submission."""

    def __init__(self, root: Path, clang: Clang, schedule: Schedule, target: Target) -> None:
        self._root, self._clang = root, clang
        patches = self.patches = Patches()
        device = self.device = Device(target, schedule)

        def unsupported(what: str) -> NoReturn:
            device.invocation.unsupported(what)

        self.tensors = TrackedTensors(device)
        self.extensions = Extensions(
            lambda: device.invocation, lambda asked: build_for_emulator(self.builder, asked)
        )
        self.tensors.patch(patches)
        patch_serialization(patches, self.tensors.storages)
        patch_cuda(patches, device, unsupported)
        patch_cpp_extension(patches, self.extensions, unsupported)
        patches.set(bridge, dispatch=bridge.Bridge(device, self.tensors.storages).dispatch)
        self.triton = Triton(patches, device)
        self.libraries = Libraries(root, patches, device, self.tensors, self.triton)

    def begin(self, invocation: Invocation) -> None:
        """Give a submission its compilers and libraries."""
        self.device.invocation, redirects = invocation, Redirects(self.patches)
        self.builder = Builder(self.device, self._root, self._clang, redirects.for_compiler)
        self._rocm = Installation(self.patches, redirects, self.device, self.builder)
        self.libraries.use_checkouts(redirects)

    def run(self, invocation: Invocation, code: Callable[[], Any]) -> Any:
        """Run some of the submission's code. A failure that it caught is raised all the same."""
        self.device.invocation = invocation
        try:
            with invocation.running(), self._watching():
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

    @contextlib.contextmanager
    def task(self) -> Iterator[CudaOnCpu]:
        """The context for the task's own code."""
        with self.patches.running(Scope.TASK), CudaOnCpu() as mode:
            yield mode

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            with self.patches.running(Scope.SUBMISSION), self.tensors.watching():
                yield
        finally:
            self.tensors.end_call()
            self._rocm.review(sys.exception())
            ctypes.CDLL(None).fflush(None)
