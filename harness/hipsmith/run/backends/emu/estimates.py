"""The estimated time of a call, and its profile, from what a `Clock` recorded."""

import math
from collections.abc import Callable
from pathlib import Path

from hipsmith.emulator import Instruction, Kernel
from hipsmith.host.build.places import Place
from hipsmith.host.device.device import Device
from hipsmith.run.backends.interface import Call
from hipsmith.run.options import Options
from hipsmith.timing import Clock, Model, profile_call, profile_stopped
from hipsmith.timing.contrast import figures_of
from hipsmith.timing.profile import count_call
from hipsmith.timing.recording import Recording


class Estimator:
    def __init__(self, device: Device, model: Model, root: Path) -> None:
        self._device, self.model, self._root = device, model, root

    def fill_in(self, call: Call, clock: Clock, options: Options) -> None:
        """For the device's latest invocation. One that was stopped has a profile and no time."""
        invocation, model = self._device.invocation, self.model
        if not call.completed:
            if clock.traces and options.profile:
                kernel = clock.traces[-1].launch.kernel
                call.profile = profile_stopped(kernel, call.kernels[-1], self._locate)
            return
        clock.synchronized, clock.allocations = invocation.synchronized, invocation.allocations
        clock.transfers, call.partial = invocation.transfers, invocation.has_untimed_work
        estimate = clock.estimate(model, scenarios=options.scenarios, threads=options.threads)
        call.time_us, call.scenarios_us = estimate.time_us, estimate.scenarios_us
        call.margin_us, call.untested = estimate.margin_us, estimate.untested
        if options.scenarios:
            call.figures = figures_of(count_call(clock, model, call.kernels))
        if options.recording:
            call.profile = Recording.of(clock)
        elif options.profile:
            call.profile = profile_call(
                clock,
                model,
                names=call.kernels,
                locate=self._locate,
                timeline=options.timeline,
                threads=options.threads,
            )

    def time_trial(self, work: Callable[[], object], options: Options) -> float:
        """One of those by which a submission tunes itself."""
        invocation, clock = self._device.invocation, Clock(existing=self._device.memory)
        with invocation.aside([clock]):
            work()
        if invocation.stopped:
            return math.inf
        return clock.estimate(self.model, scenarios=False, threads=options.threads).time_us

    def _locate(self, kernel: Kernel, instruction: Instruction) -> Place | None:
        place = self._device.module_of(kernel).place(instruction)
        return place and Place(str(self._root / place.file), place.line)
