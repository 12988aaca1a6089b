"""HIP's streams, and the graphs that are captured from them.

Work is done as soon as it is submitted, unless its stream is being captured.
"""

import contextlib
import graphlib
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hipsmith.host.device.status import HipError, Status

Work = Callable[[], object]

DEFAULT_STREAM = 0
_RESERVED = (DEFAULT_STREAM, 1)  # 1 is hipStreamLegacy


@dataclass(eq=False)
class Node:
    work: Work
    dependencies: list["Node"] = field(default_factory=list)


@dataclass(eq=False)
class Graph:
    nodes: list[Node] = field(default_factory=list)
    after_capture: list[Work] = field(default_factory=list)


class Instance:
    """A graph's work as it was at one moment, in an order that its dependencies allow."""

    def __init__(self, graph: Graph) -> None:
        sorter = graphlib.TopologicalSorter({node: node.dependencies for node in graph.nodes})
        try:
            self.works = {node: node.work for node in sorter.static_order()}
        except graphlib.CycleError:
            raise HipError(Status.INVALID_VALUE, "the graph has a cycle") from None

    def run(self) -> None:
        for work in self.works.values():
            work()


@dataclass(eq=False)
class Event:
    seconds: float = 0.0  # on this machine's clock
    graph: Graph | None = None  # the capture in which it was recorded


class Streams:
    def __init__(self) -> None:
        self.current = DEFAULT_STREAM  # where torch sends its work
        self._refuses_waits = True
        self._numbers = itertools.count(0x1000, 0x10)
        self._captures: dict[int, Graph] = {}

    @property
    def any_captured(self) -> bool:
        return bool(self._captures)

    def create(self) -> int:
        return next(self._numbers)

    def is_captured(self, stream: int) -> bool:
        return stream in self._captures

    def submit(self, stream: int, work: Work) -> None:
        if graph := self._captures.get(stream):
            graph.nodes.append(Node(work, graph.nodes[-1:]))
        else:
            work()

    def begin_capture(self, stream: int) -> None:
        if stream in _RESERVED:
            raise HipError(Status.CAPTURE_UNSUPPORTED, "the default stream cannot be captured")
        if stream in self._captures:
            raise HipError(Status.ILLEGAL_STATE, "this stream is already being captured")
        self._captures[stream] = Graph()

    def end_capture(self, stream: int) -> Graph:
        if (graph := self._captures.get(stream)) is None:
            raise HipError(Status.ILLEGAL_STATE, "this stream is not being captured")
        self._captures = {key: each for key, each in self._captures.items() if each is not graph}
        while graph.after_capture:
            graph.after_capture.pop()()
        return graph

    def after_capture(self, stream: int, work: Work) -> None:
        self._captures[stream].after_capture.append(work)

    def record(self, event: Event, stream: int) -> None:
        event.seconds, event.graph = time.monotonic(), self._captures.get(stream)

    def wait(self, stream: int, event: Event) -> None:
        """A stream that waits for a captured one joins its capture."""
        if event.graph and event.graph in self._captures.values() and stream not in _RESERVED:
            self._captures[stream] = event.graph

    @contextlib.contextmanager
    def allowing_waits(self) -> Iterator[None]:
        before, self._refuses_waits = self._refuses_waits, False
        try:
            yield
        finally:
            self._refuses_waits = before

    def refuse_in_capture(self, stream: int | None) -> None:
        """For a call that waits for `stream`, or for the whole device."""
        is_captured = self.any_captured if stream is None else self.is_captured(stream)
        if is_captured and self._refuses_waits:
            message = "waiting for the GPU is not permitted while a graph is being captured"
            raise HipError(Status.CAPTURE_UNSUPPORTED, message)
