"""What HIP's calls do. The C functions in runtime/hip/ each name one of these methods."""

import contextlib
import ctypes
import functools
import operator
from collections.abc import Callable
from typing import Any

from hipsmith.host.device.device import Device
from hipsmith.host.device.handles import text_at
from hipsmith.host.device.invocation import Abort
from hipsmith.host.device.status import HipError, Status
from hipsmith.host.device.streams import Event
from hipsmith.host.hip.builder import Builder
from hipsmith.host.hip.graphs import Graphs
from hipsmith.host.hip.modules import Modules
from hipsmith.host.hip.rtc import Rtc

_READERS: dict[str, Callable[[int], object]] = {
    "n": int,
    "t": lambda address: text_at(address) if address else "",
    "d": lambda address: tuple((ctypes.c_uint32 * 3).from_address(address)),
}


class Runtime:
    def __init__(self, device: Device, builder: Builder) -> None:
        self.device, self.streams, self.handles = device, device.streams, device.handles
        self.modules = Modules(device, builder, self.handles)
        self.graphs = Graphs(device)
        self.rtc = Rtc(builder, self.handles)
        self._last_error = 0

    def serve(self, method: bytes, kinds: bytes, words: Any, answer: Any) -> int:
        """Nothing may be raised into C. What ends the run is kept as the invocation's failure."""
        try:
            self.device.forget_freed()
            arguments = [_READERS[kind](words[at]) for at, kind in enumerate(kinds.decode())]
            answer[0] = operator.attrgetter(method.decode())(self)(*arguments) or 0
        except HipError as error:
            self._last_error = error.status
            return error.status
        except BaseException as error:
            with contextlib.suppress(Abort):
                self.device.invocation.abort(error)
            return Status.UNKNOWN
        return 0

    def last_error(self, clear: int) -> int:
        error = self._last_error
        self._last_error = 0 if clear else error
        return error

    def unsupported(self, what: str) -> None:
        self.device.invocation.unsupported(what)

    def figure(self, name: str) -> int:
        target = self.device.target
        derived = {
            "major": target.capability[0],
            "minor": target.capability[1],
            "clock_khz": 1000 * target.clock_mhz,
            "registers_per_unit": target.simds * target.registers * target.wave_size,
            "supported": 1,
            "wave_size": (target.stands_for or target).wave_size,
        }
        return derived[name] if name in derived else int(getattr(target, name))

    def write_name(self, field: str, to: int, room: int) -> None:
        text = getattr(self.device.target, field).encode()[: max(room - 1, 0)] + b"\0"
        ctypes.memmove(to, text, min(len(text), room))

    def create_event(self) -> int:
        return self.handles.add(Event())

    def record_event(self, event: int, stream: int) -> None:
        self.streams.record(self.handles.get(event, Event), stream)

    def wait_for_event(self, stream: int, event: int) -> None:
        self.streams.wait(stream, self.handles.get(event, Event))

    def synchronize_event(self, event: int) -> None:
        self.device.wait_for(self.handles.get(event, Event))

    def nanoseconds_between(self, start: int, stop: int) -> int:
        first, second = (self.handles.get(each, Event) for each in (start, stop))
        return round((second.seconds - first.seconds) * 1e9)

    def free_after(self, address: int, stream: int) -> None:
        if not self.streams.is_captured(stream):  # a graph needs its memory for every replay
            self.device.free(address)

    def copy(self, to: int, source: int, size: int, kind: int, stream: int) -> None:
        self.streams.submit(stream, functools.partial(self.device.copy, to, source, size, kind))

    def fill(self, to: int, value: int, width: int, count: int, stream: int) -> None:
        if width not in (1, 2, 4):
            raise HipError(Status.INVALID_VALUE)
        element = value % 2 ** (8 * width)
        self.streams.submit(stream, functools.partial(self.device.fill, to, element, width, count))
