"""`torch.cuda`'s streams, events and graphs."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any, ClassVar

import torch

from hipsmith.host.device import streams
from hipsmith.host.device.device import Device
from hipsmith.host.device.graph_races import launch_graph
from hipsmith.host.device.streams import DEFAULT_STREAM, GraphExec
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.torch.placement import GPU


class Stream:
    """Work is done by the time it is submitted, so only a capture tells two of these apart."""

    gpu: ClassVar[Device]
    device, device_index, priority = GPU, 0, 0

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_stream = self.gpu.streams.create()
        self._outer: list[int] = []

    def __enter__(self) -> "Stream":
        self._outer.append(self.gpu.streams.current)
        set_stream(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.gpu.streams.current = self._outer.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.cuda_stream)

    def query(self) -> bool:
        Stream.gpu.async_copies.finish()
        return True

    def is_capturing(self) -> bool:
        return Stream.gpu.streams.is_captured(self.cuda_stream)

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def record_event(self, event: "Event | None" = None) -> "Event":
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        event.wait(self)

    def wait_stream(self, other: "Stream") -> None:
        self.wait_event(other.record_event())


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, *_: Any, **__: Any) -> None:
        self.cuda_stream, self._outer = stream_ptr, []


class Event(streams.Event):
    """Tells the emulator's own time, which serves a file that prints or compares times."""

    device = GPU

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def record(self, stream: Stream | None = None) -> None:
        Stream.gpu.streams.record(self, (stream or current_stream()).cuda_stream)

    def wait(self, stream: Stream | None = None) -> None:
        Stream.gpu.streams.wait((stream or current_stream()).cuda_stream, self)

    def query(self) -> bool:
        Stream.gpu.async_copies.finish(self.seconds)
        return True

    def synchronize(self) -> None:
        Stream.gpu.wait_for(self)

    def elapsed_time(self, end: "Event") -> float:
        return (end.seconds - self.seconds) * 1000


class CUDAGraph:
    def __init__(self, keep_graph: bool = False) -> None:
        self._instance: GraphExec | None = None

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        Stream.gpu.streams.begin_capture(Stream.gpu.streams.current)

    def capture_end(self) -> None:
        self._instance = GraphExec(Stream.gpu.streams.end_capture(Stream.gpu.streams.current))

    def replay(self) -> None:
        if self._instance is None:
            raise RuntimeError("a graph cannot be replayed before it is captured")
        launch_graph(Stream.gpu, self._instance, Stream.gpu.streams.current)

    def reset(self) -> None:
        self._instance = None

    def instantiate(self) -> None:
        pass

    def pool(self) -> tuple[int, int]:
        return graph_pool_handle()


@contextlib.contextmanager
def graph(
    cuda_graph: CUDAGraph,
    pool: Any = None,
    stream: Stream | None = None,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    torch.cuda.synchronize()
    with stream or Stream():
        cuda_graph.capture_begin()
        try:
            yield
        finally:
            cuda_graph.capture_end()


def graph_pool_handle() -> tuple[int, int]:
    """Graphs share no memory here, so any value serves."""
    return 0, 1


def current_stream(device: Any = None) -> Stream:
    return ExternalStream(Stream.gpu.streams.current)


def default_stream(device: Any = None) -> Stream:
    return ExternalStream(DEFAULT_STREAM)


def set_stream(stream: Stream) -> None:
    Stream.gpu.streams.current = stream.cuda_stream


def patch_streams(patches: Patches, device: Device) -> None:
    patches.set(Stream, gpu=device)
    patches.set(torch.cuda.graphs, CUDAGraph=CUDAGraph, graph=graph)
    classes = (Stream, ExternalStream, Event, CUDAGraph)
    functions = (graph, graph_pool_handle, current_stream, default_stream, set_stream)
    patches.set(
        torch.cuda,
        **{each.__name__: each for each in (*classes, *functions)},
        stream=lambda stream: stream or contextlib.nullcontext(),
        is_current_stream_capturing=lambda: current_stream().is_capturing(),
    )
    patches.set(torch._C, _cuda_getCurrentRawStream=lambda _: device.streams.current)
