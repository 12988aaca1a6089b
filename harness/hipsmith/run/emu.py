"""The emulator back end: a submission's compiled gfx950 code, run on this machine's CPU."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from hipsmith.emulator import Observer, build_core
from hipsmith.host.activity import Activity
from hipsmith.host.device import Schedule
from hipsmith.host.places import Place
from hipsmith.host.session import Session
from hipsmith.host.tensors import CudaOnCpu, covered, tensors_in
from hipsmith.results.record import Finding
from hipsmith.run.backend import Backend, Call, Machine, definition_line, import_kernel
from hipsmith.run.options import Options
from hipsmith.timing import Clock, Model
from hipsmith.toolchain import Clang
from hipsmith.toolchain.device import ARCHITECTURE
from hipsmith.workspace import Workspace


class EmuBackend(Backend):
    def __init__(self, workspace: Workspace, options: Options) -> None:
        self._workspace, self._options = workspace, options
        self._clang = Clang.find(options.clang)
        build_core()
        schedule = Schedule(options.threads, options.schedule_seed)
        self._session = Session(workspace.root, self._clang, schedule)
        self._model = Model()
        self._path = Path()
        self._kernel: Callable[[Any], Any] | None = None

    def machine(self) -> Machine:
        versions = {"clang": self._clang.version, "timing model": self._model.version}
        return Machine("emu", "estimated", "MI355X", versions, ARCHITECTURE)

    def task(self) -> AbstractContextManager[object]:
        return CudaOnCpu()

    def load(self, path: Path) -> list[Finding]:
        self._path, self._kernel = path, None
        activity = Activity(path, self._options.timeout)
        self._session.begin(activity)
        self._kernel = self._session.run(activity, functools.partial(import_kernel, path))
        return activity.findings

    def call(self, data: Any, *, sanitize: bool, timed: bool) -> Call:
        if self._kernel is None:  # a kernel was stopped during the import, and that ended it
            return Call(None, completed=False)
        sanitizer = None
        if sanitize:
            from hipsmith.sanitizer import Sanitizer

            sanitizer = Sanitizer()
        self._name_inputs(data)
        clock = Clock(self._session.device.memory) if timed else None
        observers: list[Observer] = [each for each in (sanitizer, clock) if each]
        activity = Activity(self._path, self._options.timeout, observers)
        output = self._session.run(activity, functools.partial(self._kernel, data))
        if sanitizer and not activity.stopped:
            self._finish(sanitizer, output)
        call = Call(
            output, not activity.stopped, activity.findings, activity.kernels, activity.outside
        )
        if clock and call.completed:
            self._time(call, clock)
        return call

    def _time(self, call: Call, clock: Clock) -> None:
        if any(module.foreign_target for module in self._session.device.modules):
            return  # written for another GPU, of which the model knows nothing
        options = self._options
        estimate = clock.estimate(self._model, scenarios=options.scenarios, threads=options.threads)
        call.time_us, call.scenarios_us = estimate.time_us, estimate.scenarios_us
        call.partial = bool(call.outside)

    def _name_inputs(self, data: Any) -> None:
        names = dict(enumerate(self._workspace.input_names))
        items = data.values() if isinstance(data, dict) else data
        for index, item in enumerate(items if isinstance(data, tuple | list | dict) else [data]):
            name, is_output = names.get(index, f"input {index}"), index in self._workspace.outputs
            self._session.tensors.name_inputs(item, name, read_only=not is_output)

    def _finish(self, sanitizer: Any, output: Any) -> None:
        """Show the sanitizer which bytes are the output, since those must all have been written."""
        faults = []
        for tensor in list(tensors_in(output)) or [None]:
            allocation = None if tensor is None else self._session.tensors.allocation_of(tensor)
            offsets = np.arange(allocation.size if allocation else 0)
            if allocation is not None and tensor is not None:
                offsets = covered(offsets, tensor, allocation).ravel()
            faults += sanitizer.finish(allocation, offsets)
        for fault in faults:
            self._session.device.report(fault, Place(str(self._path), definition_line()))
