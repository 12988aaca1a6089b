"""Loading a submission on the emulator, and calling it under the sanitizer and the clock."""

import contextlib
import ctypes
import functools
import importlib.metadata
import itertools
import re
import sys
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import xxhash

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.emulator import Observer
from hipsmith.emulator.memory import LINE_BYTES
from hipsmith.errors import CannotJudgeError
from hipsmith.host import STAND_INS
from hipsmith.host.build.places import Place
from hipsmith.host.device.device import Schedule
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.device.pages import Allocator
from hipsmith.host.device.replays import Replays
from hipsmith.host.libraries.checkouts import libraries
from hipsmith.host.session import Host
from hipsmith.host.torch.storages import byte_offsets, storage_of
from hipsmith.mismatch.inputs import named_tensors
from hipsmith.mismatch.unread import ReadLines, is_loose
from hipsmith.results.record import Finding
from hipsmith.run.backends.emu.estimates import Estimator
from hipsmith.run.backends.emu.native import build_native
from hipsmith.run.backends.emu.reruns import Reruns
from hipsmith.run.backends.interface import (
    Allocate,
    Backend,
    Call,
    Machine,
    definition_line,
    import_kernel,
)
from hipsmith.run.backends.selection import target_for_emulator
from hipsmith.run.options import Options
from hipsmith.run.outcome import TooSlowError
from hipsmith.sanitizer import Sanitizer
from hipsmith.sanitizer.garbage import HOST_READ
from hipsmith.tensors import tensors_in
from hipsmith.timing import Clock, Model, load_model
from hipsmith.toolchain import Clang
from hipsmith.toolchain.rocm import RocmLlvm
from hipsmith.workspace import Workspace

_IMPORT = re.compile(rb"(?m)^[ \t]*(?:import|from) +(\w+)")
MOST_TRIALS = 2000  # each has a time limit of its own; past these, the loop may be an endless one
LARGEST_STATE = 64 * 2**20  # of a larger allocation, only the size counts as state
TORCH_HEADER_SECONDS = 30  # one pass of a compiler over the real ones


class EmuBackend(Backend):
    def __init__(self, workspace: Workspace, options: Options) -> None:
        self._workspace, self.options = workspace, options
        self._target = target_for_emulator(workspace)
        self._clang = Clang.find(options.clang)
        chosen = options.constants
        model = load_model(workspace.root) if chosen is None else Model(chosen)
        build_native(_announce)
        schedule = Schedule(options.threads, options.schedule_seed)
        self._host = Host(workspace.root, self._clang, schedule, self._target)
        self.patches = self._host.patches
        self._estimator = Estimator(self._host.device, model, workspace.root)
        self._host.triton.measure = self._time_trial
        self._trials = itertools.count()
        self._path = Path()
        self._kernel: Callable[[Any], Any] | None = None

    def machine(self) -> Machine:
        versions = {"clang": self._clang.version, "timing model": self._estimator.model.version}
        versions["back end"] = RocmLlvm.find().name
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions["triton"] = importlib.metadata.version("triton")
        gpu = self._target
        return Machine("emu", "estimated", f"emulated {gpu.name}", versions, gpu.architecture)

    def preload(self, source: bytes) -> None:
        imported = {each.decode() for each in _IMPORT.findall(source)}
        names = imported & {"triton"}
        for library in libraries(self._workspace.root / STAND_INS):
            if library.name in imported and library.checkout():
                names.update(library.requires)
        for name in sorted(names):
            with contextlib.suppress(ImportError, CannotJudgeError):  # the worker meets it again
                importlib.import_module(name)

    def task(self) -> AbstractContextManager[object]:
        return self._host.task()

    def checking(self, output: Any) -> AbstractContextManager[object]:
        """An output on the CPU fails just those checks that would raise on a GPU."""
        if not (self._host.device.has_own_memory and self._is_on_host(output)):
            return self.task()
        self._host.device.invocation = Invocation(self._path, self.options.timeout)
        return self._host.tensors.watching()

    def begin_case(self, *, on_gpu: bool) -> Allocate:
        self._host.device.has_own_memory = on_gpu
        allocator = Allocator()  # apart, so that nothing else takes the addresses that inputs free
        device = self._host.device
        device.replays = Replays(device.memory, allocator)
        return lambda size, contents: storage_of(allocator.allocate(size, contents))

    def load(self, path: Path, upload: Path | None = None) -> list[Finding]:
        self._path, self._kernel = path, None
        invocation = Invocation(path, self.options.timeout)
        self._host.begin(invocation)
        self._host.builder.in_a_hurry = self.in_a_hurry
        kernel = self._run(invocation, functools.partial(import_kernel, path, upload))
        self._kernel = None if invocation.stopped else kernel
        return invocation.findings

    def confirm(self) -> bool:
        return self._host.builder.confirm()

    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        if self._kernel is None:  # a kernel was stopped during the import
            return Call(None, completed=False)
        self._place_inputs(data)
        read = self._watch_reads(data if sanitize and is_loose(self._workspace.tolerance) else ())
        sanitizer = Sanitizer() if sanitize else None
        clock = Clock(existing=self._host.device.memory) if timed and self._target.timed else None
        observers: list[Observer] = [each for each in (sanitizer, clock) if each is not None]
        invocation = Invocation(self._path, self.options.timeout, observers)
        output = self._run(invocation, functools.partial(self._kernel, data))
        call = Call(
            output,
            not invocation.stopped,
            invocation.findings,
            invocation.kernels,
            invocation.outside,
            invocation.instructions,
        )
        call.read = read
        triton = self._host.triton
        call.autotuned, call.alternatives = triton.choices(), triton.alternatives()
        # A call that launches nothing may belong to a task that runs on the CPU.
        if self._is_on_host(output) and (call.kernels or self._host.device.has_own_memory):
            call.findings.append(self._host_output())
        is_replay = call.kernels and not (call.instructions or call.outside)
        if sanitizer and call.completed and not is_replay:
            self._finish(sanitizer, output, invocation)
        if clock:
            self.extend_time_limit()
            self._estimator.fill_in(call, clock, self.options)
        elif timed:
            message = (
                f"there is no time, as the timing model has no data for the {self._target.name}"
            )
            call.findings.append(Finding("environment", "warning", message))
        return call

    def device_state(self) -> Hashable:
        device = self._host.device
        _held = device.forget_freed()
        inputs = device.replays.inputs if device.replays else []
        return tuple(
            xxhash.xxh3_64_digest((ctypes.c_char * each.size).from_address(each.address))
            if each.size <= LARGEST_STATE
            else each.size
            for each in device.memory
            if each not in inputs
        )

    def server_build_seconds(self) -> float:
        return len(self._host.extensions.with_torch_headers) * TORCH_HEADER_SECONDS

    def advice(self) -> str:
        return self._host.libraries.advice(self._path)

    def findings_so_far(self) -> list[Finding]:
        return self._host.device.invocation.findings

    def emulator(self) -> Reruns:
        assert self._kernel is not None
        root, time_limit = self._workspace.root, self.options.timeout
        return Reruns(self._host, root, self._path, self._kernel, time_limit)

    def debug(self, data: Any, probe: Probe) -> Snapshot | str:
        if self._kernel is None:
            return "a kernel was stopped during the import; `hipsmith eval` says why"
        self._place_inputs(data)
        return self.emulator().debug(data, probe)

    def _run(self, invocation: Invocation, code: Callable[[], Any]) -> Any:
        """A kernel that is still at work when time runs out may end in a moment on a GPU."""
        result = self._host.run(invocation, code)
        if late := next((each for each in invocation.findings if each.kind == "timeout"), None):
            invocation.findings[:] = [f for f in invocation.findings if f.kind != "timeout"]
            raise TooSlowError(
                f"a GPU for {late.kernel}, which the emulator was still running after "
                f"{self.options.timeout:g} s; unless it loops for ever, a larger --timeout will do",
                file=late.file and str(self._workspace.root / late.file),
                line=late.line,
            )
        return result

    def _place_inputs(self, data: Any) -> None:
        storages, names = self._host.tensors.storages, dict(enumerate(self._workspace.input_names))
        storages.space_out(tensors_in(data))
        placed = []
        items = data.values() if isinstance(data, dict) else data
        for index, item in enumerate(items if isinstance(data, tuple | list | dict) else [data]):
            for allocation in filter(None, map(storages.allocation_of, tensors_in(item))):
                allocation.name = names.get(index, f"input {index}")
                allocation.read_only = index not in self._workspace.outputs
                placed.append(allocation)
        if replays := self._host.device.replays:
            replays.inputs = placed

    def _watch_reads(self, data: Any) -> dict[str, ReadLines]:
        tensors = named_tensors(data, self._workspace.input_names)
        lines = self._host.tensors.storages.watch_reads(tensors)
        return {name: ReadLines(flags, LINE_BYTES) for name, flags in lines.items()}

    def _is_on_host(self, output: Any) -> bool:
        return any(map(self._host.tensors.storages.is_on_host, tensors_in(output)))

    def _host_output(self) -> Finding:
        message = "the output is on the CPU; on a GPU, a check that compares it as it is will raise"
        place = str(self._path), definition_line()
        return Finding("host-output", "warning", message, *place, "return it on the inputs' device")

    def _finish(self, sanitizer: Sanitizer, output: Any, invocation: Invocation) -> None:
        """Show the sanitizer which bytes are the output, since those must all have been written."""
        storages = self._host.tensors.storages
        watched: list[tuple[Any, Any]] = [
            (allocation, byte_offsets(tensor, allocation))
            for tensor in tensors_in(output)
            if (allocation := storages.find(tensor)) and allocation.undefined is not None
        ]
        followed = self._host.tensors.unwritten.take_followed()
        for line in invocation.garbage_reads:
            self._host.device.report(HOST_READ, Place(str(self._path), line))
        for allocation, offsets in watched or [(None, None)]:
            for fault in sanitizer.finish(allocation, offsets, followed):
                self._host.device.report(fault, Place(str(self._path), definition_line()))

    def _time_trial(self, work: Callable[[], object]) -> float:
        if next(self._trials) < MOST_TRIALS:
            self.extend_time_limit()
        return self._estimator.time_trial(work, self.options)


def _announce(step: str, done: int, total: int) -> None:
    """The session passes the worker's stderr on to the user."""
    if done == 0:
        sys.stderr.write(f"{step}\n")
