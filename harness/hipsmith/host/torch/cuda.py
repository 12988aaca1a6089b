"""`torch.cuda` and its neighbours, answering as if the target were there."""

import functools
import uuid
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from hipsmith.host.device.device import Device
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.torch.placement import require_device
from hipsmith.host.torch.streams import patch_streams
from hipsmith.target import NVIDIA_TORCH_CUDA, Target

Unsupported = Callable[[str], NoReturn]  # is told of what cannot be pretended

_UNKNOWN_PROPERTIES = ("memory_clock_rate", "memory_bus_width")


class Generator(torch.Generator):
    """Draws on the CPU, so its values are not a GPU's."""

    def __new__(cls, device: Any = "cpu") -> "Generator":
        return super().__new__(cls, "cpu")  # type: ignore[call-arg]

    def __init__(self, device: Any = "cpu") -> None:
        self._device = torch.device(device)

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return self._device


class DeviceProperties:
    def __init__(self, target: Target, unsupported: Unsupported) -> None:
        self._unsupported = unsupported
        self.name, self.gcnArchName = target.device_name, target.full_architecture
        self.major, self.minor = target.capability
        self.total_memory, self.L2_cache_size = target.memory_bytes, target.l2_bytes
        self.multi_processor_count = target.compute_units
        self.warp_size = (target.stands_for or target).wave_size
        self.max_threads_per_multi_processor = target.threads_per_unit
        self.max_threads_per_block = target.max_threads
        self.regs_per_multiprocessor = target.simds * target.registers * target.wave_size
        self.shared_memory_per_block = self.shared_memory_per_block_optin = target.lds_bytes
        self.shared_memory_per_multiprocessor = target.lds_bytes
        self.clock_rate = 1000 * target.clock_mhz
        self.is_integrated = self.is_multi_gpu_board = 0
        self.pci_bus_id = self.pci_device_id = self.pci_domain_id = 0
        self.uuid = uuid.UUID(int=0)

    def __getattr__(self, name: str) -> NoReturn:
        if name in _UNKNOWN_PROPERTIES:
            self._unsupported(f"the device's {name}")
        raise AttributeError(f"'_CudaDeviceProperties' object has no attribute {name!r}")


class _NoProfiler:
    """Takes the markers of `torch.cuda.nvtx`."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        return _answering(0)


def patch_cuda(patches: Patches, device: Device, unsupported: Unsupported) -> None:
    target = device.target
    answers = {
        **dict.fromkeys(("empty_cache", "init", "ipc_collect", "reset_max_memory_allocated"), None),
        **dict.fromkeys(("set_per_process_memory_fraction", "set_sync_debug_mode"), None),
        **dict.fromkeys(("reset_peak_memory_stats", "manual_seed", "manual_seed_all"), None),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated"), 0),
        **dict.fromkeys(("memory_reserved", "max_memory_reserved", "current_device"), 0),
        **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), True),
        "memory_summary": "",
        "device_count": 1,
        "get_arch_list": [target.architecture],
    }
    answers_for_a_device = {
        "set_device": None,
        **dict.fromkeys(("_exchange_device", "_maybe_exchange_device"), 0),
        "get_device_name": target.device_name,
        "get_device_capability": target.capability,
        "get_device_properties": DeviceProperties(target, unsupported),
        "mem_get_info": (target.memory_bytes, target.memory_bytes),
    }

    def synchronize(index: Any = None) -> None:
        require_device(index)
        if device.invocation.is_calling:
            device.synchronize()

    patches.set(
        torch.cuda,
        **{name: _answering(answer) for name, answer in answers.items()},
        **{name: functools.partial(_for_device, it) for name, it in answers_for_a_device.items()},
        synchronize=lambda device=None: synchronize(device),
        make_graphed_callables=lambda *_, **__: unsupported("torch.cuda.make_graphed_callables"),
        _lazy_init=lambda: unsupported("this use of torch.cuda"),
    )
    patch_streams(patches, device)
    shared = ("is_available", "device_count", "synchronize", "current_stream", "empty_cache")
    patches.set(torch.accelerator, **{name: getattr(torch.cuda, name) for name in shared})
    patches.set(torch.accelerator, current_accelerator=_answering(torch.device("cuda")))
    patches.set(torch.cuda.nvtx, _nvtx=_NoProfiler())
    patches.set(torch.cuda.profiler, start=_answering(None), stop=_answering(None))
    cuda = NVIDIA_TORCH_CUDA if target.stands_for else None
    patches.set(torch.version, hip=target.software and target.software.rocm, cuda=cuda)
    patches.wrap(torch.autocast, "__init__", _autocast_on_cpu)
    # A file may allow only the attention kernels of a GPU, and then the CPU needs this one.
    patches.set(torch._C, _set_sdp_use_math=_answering(None))
    for library in ("blas", "linalg", "rocm_fa"):  # which a CPU's build refuses to choose
        patches.set(torch._C, **{f"_set_{library}_preferred_backend": _answering(None)})
    # With nothing compiled, nothing must be kept from the compiler, whose import takes seconds.
    patches.set(torch, Generator=Generator, compile=_unchanged, _disable_dynamo=_unchanged)


def _answering(answer: Any) -> Callable[..., Any]:
    return lambda *_, **__: answer


def _for_device(answer: Any, device: Any = None) -> Any:
    require_device(device)
    return answer


def _autocast_on_cpu(
    initialise: Any, self: Any, device_type: str, dtype: Any = None, *more: Any, **named: Any
) -> None:
    if device_type == "cuda":
        device_type, dtype = "cpu", dtype or torch.float16
    initialise(self, device_type, dtype, *more, **named)


def _unchanged(function: Any = None, *_: Any, **__: Any) -> Any:
    """A decorator, with or without options."""
    return _unchanged if function is None else function
