"""The driver through which Triton loads and launches its kernels on the emulator."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import torch
import triton
from triton.backends.amd import driver as amd

from hipsmith.errors import HipsmithError
from hipsmith.host.build.places import Place
from hipsmith.host.device.device import Device
from hipsmith.host.hip.modules import Function
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.triton.arguments import pack
from hipsmith.host.triton.sources import PythonSources
from hipsmith.toolchain import load_code_object

_NULL = bytes(8)


class _Properties(dict[str, int | str]):
    """A file that reads a figure which the server has and no `Target` gives gets no verdict."""

    def __init__(self, known: dict[str, int | str], device: Device) -> None:
        super().__init__(known)
        self._device = device

    def __missing__(self, name: str) -> NoReturn:
        if name in ("mem_bus_width", "mem_clock_rate"):
            self._device.invocation.unsupported(f"the device's {name}")
        raise KeyError(name)


class Driver(amd.HIPDriver):  # type: ignore[misc]
    """AMD's own, but for the parts that it would build against ROCm."""

    def __init__(self, device: Device, assembly: Mapping[bytes, str]) -> None:
        """`assembly` has the text of each code object that Triton compiled."""
        self.utils, self.launcher_cls = self, Launcher
        self._device, self._target, self._assembly = device, device.target, assembly

    def install(self, patches: Patches) -> None:
        """Files that launch a kernel by their own means also reach for the parts of AMD's."""
        patches.set(triton.runtime.driver, _active=self, _default=self)
        patches.set(amd, HIPUtils=lambda: self, HIPLauncher=Launcher)
        patches.set(amd, _get_path_to_hip_runtime_dylib=lambda: "libamdhip64.so")

    def get_current_device(self) -> int:
        return torch.cuda.current_device()

    def set_current_device(self, device: int) -> None:
        torch.cuda.set_device(device)

    def get_current_stream(self, device: int | None = None) -> int:
        return int(torch.cuda.current_stream().cuda_stream)

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self._target.capability

    def get_device_properties(self, device: int) -> dict[str, int | str]:
        target = self._target
        known: dict[str, int | str] = {
            "arch": target.full_architecture,
            "warpSize": target.wave_size,
            "multiprocessor_count": target.compute_units,
            "sm_clock_rate": target.clock_mhz * 1000,
            "max_shared_mem": target.lds_bytes,
            "max_threads_per_sm": target.threads_per_unit,
            "max_num_regs": target.simds * target.registers * target.wave_size,
        }
        return _Properties(known, self._device)

    def load_binary(self, name: str, binary: bytes, lds: int, index: int) -> tuple[int, ...]:
        """HIP's two handles, and the kernel's registers, spilled registers and most threads."""
        device = self._device
        invocation = device.invocation
        sources = PythonSources(Place(str(invocation.submission), invocation.line()))
        try:
            with invocation.untimed():
                code = load_code_object(
                    binary, self._target, assembly=self._assembly.get(binary, "")
                )
                module = device.load_module(code, sources)
        except HipsmithError as error:
            invocation.abort(error)
        kernel = module.program.kernels[name]
        handles = map(device.handles.add, (module, Function(module, kernel)))
        return *handles, kernel.vgprs, kernel.scratch_bytes // 4, kernel.max_threads

    def unload_module(self, module: int) -> None:
        pass  # findings and profiles still refer to it

    def require_main_thread(self) -> None:
        """Only there is it known which tensors are on the GPU."""
        if not self._device.invocation.is_calling:
            self._device.invocation.unsupported("a Triton launch from another thread")

    def launch(
        self,
        function: int,
        grid: tuple[int, int, int],
        shape: tuple[int, int, int],
        arguments: list[bytes],
        stream: int,
        cooperative: bool,
    ) -> None:
        device, (waves, _, lds) = self._device, shape
        module, kernel = device.handles.get(function, Function)
        # The last arguments point at scratch memory, which only profilers use.
        unused = len(kernel.arguments) - len(arguments)
        block = waves * device.target.wave_size, 1, 1
        values = arguments + [_NULL] * unused
        device.launch_kernel(
            module, kernel.name, grid, block, values, lds, stream=stream, cooperative=cooperative
        )


class Launcher:
    """Has the attributes of AMD's launcher, since files reach for them to save a microsecond."""

    profile_scratch_size, profile_scratch_align = 0, 1

    def __init__(self, source: Any, metadata: Any) -> None:
        self._driver: Driver = amd.HIPUtils()
        self._types = list(source.signature.values())
        self.launch_cooperative_grid = getattr(metadata, "launch_cooperative_grid", False)

    def __call__(self, x: int, y: int, z: int, stream: int, function: int, *more: Any) -> None:
        self.launch(self.launch_cooperative_grid, x, y, z, stream, function, None, *more)

    def launch(
        self,
        cooperative: bool,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: int,
        profile_scratch: object,
        shape: tuple[int, int, int],
        launch_metadata: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *values: Any,
    ) -> None:
        self._driver.require_main_thread()
        arguments = pack(self._types, values)
        x, y, z, stream = map(operator.index, (x, y, z, stream))
        if on_enter is not None:
            on_enter(launch_metadata)
        if x * y * z:
            self._driver.launch(
                function, (x, y, z), shape[:3], arguments, stream, bool(cooperative)
            )
        if on_exit is not None:
            on_exit(launch_metadata)
