"""Times and profiles small kernels, without torch."""

from dataclasses import dataclass

import numpy as np
from hipsmith.timing import Clock, Profile, profile_call


@dataclass
class Timed:
    clock: Clock
    time_us: float
    profile: Profile

    @property
    def kernel(self):
        (only,) = self.profile.kernels
        return only

    @property
    def advice(self):
        of_kernels = [each for kernel in self.profile.kernels for each in kernel.advice]
        return {each.kind: each for each in (*self.profile.advice, *of_kernels)}


def floats(count):
    return np.zeros(count, np.float32)


def timed(device, name, *arguments, launches=1, **options):
    clock = Clock()
    for _ in range(launches):
        device.run(name, *arguments, observers=[clock], **options)
    return Timed(clock, clock.estimate(scenarios=False).time_us, profile_call(clock))


def line_of(source, words):
    return source.partition(words)[0].count("\n") + 1
