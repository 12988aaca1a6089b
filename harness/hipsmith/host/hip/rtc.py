"""hipRTC's programs. They are compiled as any device code is, and keep their source lines."""

import ctypes
import re
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.errors import CannotJudgeError
from hipsmith.host.build.sources import RTC_FLAG, Unit
from hipsmith.host.device.handles import Handles, text_at, words_at
from hipsmith.host.device.status import HipError, Status
from hipsmith.host.hip.builder import Builder
from hipsmith.toolchain import DeviceCode
from hipsmith.toolchain.cache import cached, content_key

_POINTER = "hipsmith_name_expression"


@dataclass
class _Program:
    source: str
    headers: dict[str, str]
    expressions: list[str] = field(default_factory=list)
    symbols: dict[str, ctypes.Array[ctypes.c_char]] = field(default_factory=dict)  # C holds these
    code_object: bytes = b""


class Rtc:
    def __init__(self, builder: Builder, handles: Handles) -> None:
        self._builder, self._handles = builder, handles

    def create(self, source: str, count: int, headers: int, names: int) -> int:
        pairs = zip(_texts_at(names, count), _texts_at(headers, count), strict=True)
        return self._handles.add(_Program(source, dict(pairs)))

    def add_name(self, handle: int, expression: str) -> None:
        self._handles.get(handle, _Program).expressions.append(expression)

    def compile(self, handle: int, count: int, options: int) -> None:
        program = self._handles.get(handle, _Program)
        flags = [
            re.sub("^--gpu-architecture=", "--offload-arch=", each)
            for each in _texts_at(options, count)
        ]
        if program.headers:
            flags.append(f"-I{_folder_of(program.headers)}")
        # Taking an address instantiates a template, and the linker then says whose address it is.
        declared = 'extern "C" __attribute__((used)) __device__ void* const'
        pointers = (
            f"\n{declared} {_POINTER}{at} = (void*){each};"
            for at, each in enumerate(program.expressions)
        )
        unit = Unit("program.hip", program.source + "".join(pointers), True, [RTC_FLAG, *flags])
        code = self._builder.code_object(unit)
        program.code_object = code.code_object
        for at, expression in enumerate(program.expressions):
            symbol = _pointed_at(code, f"{_POINTER}{at}")
            program.symbols[expression] = ctypes.create_string_buffer(symbol.encode())

    def lowered_name(self, handle: int, expression: str) -> int:
        if (symbol := self._handles.get(handle, _Program).symbols.get(expression)) is None:
            raise HipError(Status.INVALID_VALUE)
        return ctypes.addressof(symbol)

    def code_size(self, handle: int) -> int:
        return len(self._handles.get(handle, _Program).code_object)

    def write_code(self, handle: int, to: int) -> None:
        data = self._handles.get(handle, _Program).code_object
        ctypes.memmove(to, data, len(data))


def _texts_at(array: int, count: int) -> list[str]:
    return [text_at(each) for each in words_at(array, count)]


def _folder_of(headers: dict[str, str]) -> Path:
    def write(folder: Path) -> None:
        for name, text in headers.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder.resolve()):
                raise CannotJudgeError(f"a hipRTC header cannot be named {name} here")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, errors="surrogateescape")

    return cached("hiprtc", content_key(repr(headers)), write)


def _pointed_at(code: DeviceCode, pointer: str) -> str:
    elf = code.elf
    names = {address: name for name, (address, _) in elf.objects.items()}
    names |= {each.address: each.name for each in elf.functions}
    if (target := elf.pointers.get(elf.objects[pointer][0])) not in names:
        raise CannotJudgeError("a hipRTC name expression must name a kernel or a variable")
    return names[target]
