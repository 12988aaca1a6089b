"""`torch.cuda` and its neighbours, answering as if the target were there."""

import contextlib
import functools
import types
from collections.abc import Callable
from typing import Any

import torch

from hipsmith.host.torch import streams as torch_streams
from hipsmith.host.torch.placement import require_device
from hipsmith.target import Target

_TAKING_A_DEVICE = (
    *("set_device", "device", "synchronize", "mem_get_info"),
    *("get_device_name", "get_device_capability", "get_device_properties"),
)


class Generator(torch.Generator):
    """Draws on the CPU, so its values are not a GPU's."""

    def __new__(cls, device: Any = "cpu") -> "Generator":
        return super().__new__(cls, "cpu")  # type: ignore[call-arg]

    def __init__(self, device: Any = "cpu") -> None:
        self._device = torch.device(device)

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device


class _NoProfiler:
    """Takes the markers of `torch.cuda.nvtx`."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        return lambda *_: 0


def pretend(target: Target, lack: Callable[[str], Any], synchronize: Callable[..., None]) -> None:
    """Patch torch for the rest of the process. `lack` is told of what cannot be pretended."""
    answers = {
        **dict.fromkeys(("empty_cache", "set_device", "init", "ipc_collect"), None),
        **dict.fromkeys(("set_per_process_memory_fraction", "set_sync_debug_mode"), None),
        **dict.fromkeys(("reset_peak_memory_stats", "manual_seed", "manual_seed_all"), None),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved"), 0),
        "max_memory_reserved": 0,
        "memory_summary": "",
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        "current_device": 0,
        "device_count": 1,
        "get_arch_list": [target.architecture],
        "get_device_name": target.device_name,
        "get_device_capability": target.capability,
        "get_device_properties": _properties(target),
        "mem_get_info": (target.memory_bytes, target.memory_bytes),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, _answer=answer, **__: _answer)
    torch_streams.install()
    vars(torch.cuda).update(
        synchronize=synchronize,
        device=contextlib.nullcontext,
        make_graphed_callables=lambda *_, **__: lack("torch.cuda.make_graphed_callables"),
        _lazy_init=lambda: lack("this use of torch.cuda"),
    )
    for name in _TAKING_A_DEVICE:
        setattr(torch.cuda, name, _checking_device(getattr(torch.cuda, name)))
    for name in ("is_available", "device_count", "synchronize", "current_stream", "empty_cache"):
        setattr(torch.accelerator, name, getattr(torch.cuda, name))
    vars(torch.accelerator).update(current_accelerator=lambda **_: torch.device("cuda"))
    vars(torch.cuda.nvtx).update(_nvtx=_NoProfiler())
    vars(torch.cuda.profiler).update(start=lambda: None, stop=lambda: None)
    _autocast_on_cpu()
    vars(torch.version).update(hip=target.software and target.software.rocm, cuda=None)
    vars(torch).update(Generator=Generator, compile=_leave_uncompiled)


def watch_constructors(on_host: Callable[[torch.Tensor], torch.Tensor]) -> None:
    """Tell `on_host` of the CPU tensors that are made out of a function mode's sight."""

    def watched(make: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        return functools.wraps(make)(lambda *args, **named: on_host(make(*args, **named)))

    def initialise(tensor: torch.Tensor, *args: Any, **_: Any) -> None:
        if type(tensor) is torch.Tensor and not (args and isinstance(args[0], torch.Tensor)):
            on_host(tensor)

    vars(torch).update(from_numpy=watched(torch.from_numpy), frombuffer=watched(torch.frombuffer))
    torch.Tensor.__init__ = initialise  # type: ignore[method-assign, assignment]


def _checking_device(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(device: Any = None) -> Any:
        require_device(device)
        return function(device)

    return checked


def _autocast_on_cpu() -> None:
    real = torch.autocast.__init__

    def initialise(
        self: Any, device_type: str, dtype: Any = None, *more: Any, **named: Any
    ) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        real(self, device_type, dtype, *more, **named)

    torch.autocast.__init__ = initialise  # type: ignore[method-assign]


def _properties(target: Target) -> types.SimpleNamespace:
    return types.SimpleNamespace(
        name=target.device_name,
        gcnArchName=target.full_architecture,
        major=target.capability[0],
        minor=target.capability[1],
        total_memory=target.memory_bytes,
        multi_processor_count=target.compute_units,
        max_threads_per_multi_processor=target.threads_per_unit,
        shared_memory_per_block=target.lds_bytes,
        shared_memory_per_multiprocessor=target.lds_bytes,
        L2_cache_size=target.l2_bytes,
        warp_size=target.wave_size,
    )


def _leave_uncompiled(function: Any = None, **_: Any) -> Any:
    return _leave_uncompiled if function is None else function
