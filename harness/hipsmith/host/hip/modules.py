"""Kernels and variables as HIP's calls name them: by a module's handle, or by a host address."""

import ctypes
import itertools
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hipsmith.emulator import Kernel, Launch
from hipsmith.emulator.dispatch import Dimensions
from hipsmith.errors import CannotJudgeError
from hipsmith.host.device.device import Arguments, Device
from hipsmith.host.device.handles import Handles, words_at
from hipsmith.host.device.module import DeviceModule, kernel_name
from hipsmith.host.device.status import HipError, Status
from hipsmith.host.hip.builder import Builder
from hipsmith.host.hip.kernels import LibraryKernels
from hipsmith.toolchain import InvalidCodeObjectError, WrongArchitectureError, load_code_object
from hipsmith.toolchain.elf import image_size

_BUFFER_POINTER, _BUFFER_SIZE = 1, 2  # the keys in a launch's `extra`
_SERVER_FOLDERS = ("/home/", "/opt/", "/usr/")


class Function(NamedTuple):
    module: DeviceModule
    kernel: Kernel


class _AddressInfo(ctypes.Structure):
    _fields_ = (("library", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


class Modules:
    def __init__(self, device: Device, builder: Builder, handles: Handles) -> None:
        self._device, self._builder, self._handles = device, builder, handles
        self._libraries: dict[bytes, LibraryKernels] = {}  # by path
        self._symbols: dict[int, tuple[str, LibraryKernels]] = {}  # by the host's address

    def register(self, address: int, name: str) -> None:
        """A library that is being opened names one of its kernels or variables."""
        found = _AddressInfo()
        ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(found))
        if found.library not in self._libraries:
            path = Path(os.fsdecode(found.library))
            if (library := self._builder.load(path.read_bytes())) is None:
                self._device.invocation.unsupported(f"{path}, which was not built in this run,")
            self._libraries[found.library] = library
        self._symbols[address] = name, self._libraries[found.library]

    def load_file(self, path: str) -> int:
        try:
            with open(path, "rb") as file:  # noqa: PTH123, as this follows redirected folders
                return self._load(file.read())
        except OSError:
            if path.startswith(_SERVER_FOLDERS):
                message = f"the server may have {path}, and this machine does not"
                raise CannotJudgeError(message) from None
            raise HipError(Status.FILE_NOT_FOUND) from None

    def load_image(self, address: int) -> int:
        if not address:
            raise HipError(Status.INVALID_VALUE)
        size = image_size(lambda offset, count: ctypes.string_at(address + offset, count))
        return self._load(ctypes.string_at(address, size))

    def function(self, module: int, name: str) -> int:
        loaded = self._handles.get(module, DeviceModule)
        if name not in loaded.program.kernels:
            raise HipError(Status.NOT_FOUND)
        return self._handles.add(Function(loaded, loaded.program.kernels[name]))

    def variable_address(self, module: int, name: str) -> int:
        return _variable([self._handles.get(module, DeviceModule)], name, Status.NOT_FOUND)[0]

    def variable_size(self, module: int, name: str) -> int:
        return _variable([self._handles.get(module, DeviceModule)], name, Status.NOT_FOUND)[1]

    def variable_at(self, shadow: int) -> int:
        name, library = self._symbols.get(shadow, ("", None))
        return _variable(library.modules if library else [], name, Status.INVALID_SYMBOL)[0]

    def kernel_figure(self, function: int, name: str) -> int:
        return int(getattr(self._function_at(function).kernel, name))

    def occupancy(self, function: int, threads: int, dynamic_lds: int) -> int:
        kernel, block = self._function_at(function).kernel, (max(threads, 1), 1, 1)
        return Launch(kernel, (1, 1, 1), block, (), dynamic_lds).workgroups_per_unit

    def launch(
        self,
        function: int,
        grid: Dimensions,
        block: Dimensions,
        dynamic_lds: int,
        stream: int,
        pointers: int,
        extra: int,
        cooperative: int,
        file: str,
        line: int,
    ) -> None:
        module, kernel = self._function_at(function)
        self._device.launch_kernel(
            module,
            kernel.name,
            grid,
            block,
            self._arguments(kernel, pointers, extra),
            dynamic_lds,
            stream=stream,
            cooperative=bool(cooperative),
            site=module.sources.place(file, line) if file and module.sources else None,
        )

    def _load(self, data: bytes) -> int:
        if (built := self._builder.load(data)) and built.modules:
            return self._handles.add(built.modules[0])
        try:
            with self._device.invocation.untimed():
                module = self._device.load_module(load_code_object(data, self._device.target))
        except WrongArchitectureError:
            raise HipError(Status.NO_BINARY_FOR_GPU) from None
        except InvalidCodeObjectError:
            raise HipError(Status.INVALID_IMAGE) from None
        return self._handles.add(module)

    def _function_at(self, address: int) -> Function:
        if function := self._handles.find(address, Function):
            return function
        name, library = self._symbols.get(address, ("", None))
        if library and (module := library.module_of(name)):
            return Function(module, module.program.kernels[name])
        if library and not library.modules:
            message = (
                f"{kernel_name(name)} was not built for {self._device.target.architecture}: "
                "name that in PYTORCH_ROCM_ARCH, or with --offload-arch"
            )
        elif name:
            message = f"the device code has no kernel {kernel_name(name)}"
        else:
            message = f"{address:#x} is no kernel, nor a function from hipModuleGetFunction"
        self._device.refuse("launch", message, Status.INVALID_DEVICE_FUNCTION)

    def _arguments(self, kernel: Kernel, pointers: int, extra: int) -> Arguments:
        name, wanted = kernel_name(kernel.name), kernel.arguments
        if pointers and extra:
            self._device.refuse("launch", f"{name} got both a list of arguments and a buffer")
        if extra:
            given = dict(itertools.islice(_entries_at(extra), 2))
            if not (given.get(_BUFFER_POINTER) and given.get(_BUFFER_SIZE)):
                self._device.refuse("launch", f"the `extra` of {name} lacks a buffer or its size")
            # HIP takes each argument from its offset, whatever the size says.
            (size,) = struct.unpack("I", ctypes.string_at(given[_BUFFER_SIZE], 4))
            declared = max((each.offset + each.size for each in wanted), default=0)
            return ctypes.string_at(given[_BUFFER_POINTER], declared or min(size, 4096))
        addresses = words_at(pointers, len(wanted)) if pointers else [0] * len(wanted)
        if not all(addresses):
            self._device.refuse("launch", f"{name} takes {len(wanted)} arguments, and got fewer")
        return [ctypes.string_at(at, each.size) for at, each in zip(addresses, wanted, strict=True)]


def _entries_at(extra: int) -> Iterator[tuple[int, int]]:
    while (key := words_at(extra, 1)[0]) in (_BUFFER_POINTER, _BUFFER_SIZE):
        yield key, words_at(extra + 8, 1)[0]
        extra += 16


def _variable(modules: list[DeviceModule], name: str, otherwise: Status) -> tuple[int, int]:
    for module in modules:
        if name in module.program.code.elf.objects:
            return module.program.symbol(name)
    raise HipError(otherwise)
