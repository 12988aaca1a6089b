"""`triton.autotune` and `do_bench`, with the timing model in place of a stopwatch.

Triton's own tuner runs, hooks and all, but launches each configuration only once. A GPU may pick
another winner, so the others are kept for the judge to try as well.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import triton
import triton.testing
from triton.runtime.autotuner import Autotuner

from hipsmith.host.device.device import Device
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.triton.compiler import Compiler
from hipsmith.host.triton.progress import Progress

Measure = Callable[[Callable[[], object]], float]  # runs some launches; their time in µs


@dataclass(eq=False)
class _Tuning:
    """One tuner's result for one key."""

    tuner: Any
    key: object
    configs: list[Any]  # those that can be launched, fastest first


class _Winners(dict[object, Any]):
    """A tuner's cache, which shows which key it was asked for last."""

    asked: object = None

    def __getitem__(self, key: object) -> Any:
        self.asked = key
        return super().__getitem__(key)


class Autotuning:
    def __init__(
        self, patches: Patches, device: Device, compiler: Compiler, measure: Measure
    ) -> None:
        self._device, self._compiler, self._measure = device, compiler, measure
        self._tunings: dict[tuple[object, object], _Tuning] = {}
        self._used: list[_Tuning] = []
        self._used_by: Invocation | None = None
        self._progress = Progress("", 0)
        patches.wrap(Autotuner, "run", self._run)
        patches.wrap(Autotuner, "prune_configs", self._prune)
        patches.wrap(Autotuner, "_bench", self._try)
        patches.set(Autotuner, do_bench=staticmethod(self._do_bench))
        patches.set(triton.testing, do_bench=self._do_bench, do_bench_cudagraph=self._do_bench)

    def choices(self) -> list[str]:
        """What the timing model picked for the latest call."""
        return [
            f"{_describe(each.tuner, each.configs[0])}, the fastest of {len(each.configs)}"
            for each in self._latest()
        ]

    def alternatives(self) -> Iterator[str]:
        """Put each other configuration of the latest call's kernels in force, and name it."""
        return _alternatives(self._latest())

    def _latest(self) -> list[_Tuning]:
        return list(self._used) if self._used_by is self._device.invocation else []

    def _run(self, run: Callable[..., Any], tuner: Any, /, *arguments: Any, **named: Any) -> Any:
        if not isinstance(tuner.cache, _Winners):
            tuner.cache = _Winners(tuner.cache)
        before = getattr(tuner, "configs_timings", None)
        result = run(tuner, *arguments, **named)
        key, times = tuner.cache.asked, getattr(tuner, "configs_timings", None)
        if times and times is not before:
            usable = [config for config in times if math.isfinite(times[config][0])]
            self._tunings[tuner, key] = _Tuning(tuner, key, sorted(usable, key=times.get))
        tuning, used = self._tunings.get((tuner, key)), self._latest()
        if tuning and tuning.configs and tuning not in used:
            self._used, self._used_by = [*used, tuning], self._device.invocation
        return result

    def _prune(self, prune: Callable[..., Any], tuner: Any, named: dict[str, Any]) -> Any:
        """The tuner calls this just before it tries the configurations that remain."""
        configs, name = prune(tuner, named), tuner.base_fn.__name__
        common = {"grid": None, **named, "warmup": True}
        warmups = [
            functools.partial(tuner.fn.run, *tuner.nargs.values(), **common | each.all_kwargs())
            for each in configs
        ]
        self._compiler.compile_together(name, warmups)
        self._progress = Progress(f"timing the configurations of {name}", len(configs))
        return configs

    def _try(self, bench: Callable[..., Any], tuner: Any, /, *arguments: Any, **named: Any) -> Any:
        with self._device.invocation.noting(f"with {_describe(tuner, named['config'])}"):
            times = bench(tuner, *arguments, **named)
        self._progress.advance()
        return times if isinstance(times, Sequence) else [times]

    def _do_bench(
        self,
        fn: Callable[[], object],
        *_: Any,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        **__: Any,
    ) -> float | list[float]:
        milliseconds = self._measure(fn) / 1000
        if quantiles is not None and len(quantiles) > 1:
            return [milliseconds] * len(quantiles)
        return [milliseconds] if quantiles is None and return_mode == "all" else milliseconds


def _alternatives(tunings: list[_Tuning]) -> Iterator[str]:
    """Several kernels change their configurations together, so the longest list sets the cost."""
    rounds = list(itertools.zip_longest(*(each.configs[1:] for each in tunings)))
    progress = Progress("checking autotune's other configurations", len(rounds))
    for configs in rounds:
        forced = [(each, config) for each, config in zip(tunings, configs, strict=True) if config]
        for each, config in forced:
            each.tuner.cache[each.key] = config
        try:
            yield " and ".join(_describe(each.tuner, config) for each, config in forced)
        finally:
            for each, _ in forced:
                each.tuner.cache[each.key] = each.configs[0]
        progress.advance()


def _describe(tuner: Any, config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    listed = ", ".join(f"{name}={value}" for name, value in settings.items())
    return f"{tuner.base_fn.__name__}({listed})"
