"""HIP's streams, and the graphs that are captured from them.

Work is done as soon as it is submitted, unless its stream is being captured.
"""

import graphlib
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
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


class GraphExec:
    """A graph's work as it was at one moment, and an order that its dependencies allow."""

    def __init__(self, graph: Graph) -> None:
        self.works = {node: node.work for node in graph.nodes}
        self._edges = {node: list(node.dependencies) for node in graph.nodes}
        self.order = _sorted(self._edges)
        self.is_chain = self.order == self.opposite_order()

    def opposite_order(self, keeping: Sequence[Node] = ()) -> list[Node]:
        """As unlike `order` as the dependencies allow, but for the nodes in `keeping`."""
        edges = {node: list(self._edges[node]) for node in reversed(self.order)}
        for earlier, later in itertools.pairwise(keeping):
            edges[later].append(earlier)
        return _sorted(edges)

    def run(self, nodes: Iterable[Node] | None = None) -> None:
        for node in nodes or self.order:
            self.works[node]()


@dataclass(frozen=True)
class _Capture:
    graph: Graph
    last: tuple[Node, ...] = ()  # what the stream's next node depends on


@dataclass(eq=False)
class Event:
    seconds: float = 0.0  # on this machine's clock
    capture: _Capture | None = None  # of its stream, when it was recorded


class Streams:
    def __init__(self) -> None:
        self.current = DEFAULT_STREAM  # where torch sends its work
        self._numbers = itertools.count(0x1000, 0x10)
        self._captures: dict[int, _Capture] = {}

    @property
    def any_captured(self) -> bool:
        return bool(self._captures)

    def create(self) -> int:
        return next(self._numbers)

    def is_captured(self, stream: int) -> bool:
        return stream in self._captures

    def submit(self, stream: int, work: Work) -> None:
        if capture := self._captures.get(stream):
            capture.graph.nodes.append(node := Node(work, list(capture.last)))
            self._captures[stream] = _Capture(capture.graph, (node,))
        else:
            work()

    def begin_capture(self, stream: int) -> None:
        if stream in _RESERVED:
            raise HipError(Status.CAPTURE_UNSUPPORTED, "the default stream cannot be captured")
        if stream in self._captures:
            raise HipError(Status.ILLEGAL_STATE, "this stream is already being captured")
        self._captures[stream] = _Capture(Graph())

    def end_capture(self, stream: int) -> Graph:
        if stream not in self._captures:
            raise HipError(Status.ILLEGAL_STATE, "this stream is not being captured")
        graph = self._captures[stream].graph
        self._captures = {key: it for key, it in self._captures.items() if it.graph is not graph}
        while graph.after_capture:
            graph.after_capture.pop()()
        return graph

    def after_capture(self, stream: int, work: Work) -> None:
        self._captures[stream].graph.after_capture.append(work)

    def record(self, event: Event, stream: int) -> None:
        event.seconds, event.capture = time.monotonic(), self._captures.get(stream)

    def wait(self, stream: int, event: Event) -> None:
        """A stream that waits for a captured one joins its capture."""
        graphs = [each.graph for each in self._captures.values()]
        if event.capture and event.capture.graph in graphs and stream not in _RESERVED:
            own = self._captures[stream].last if stream in self._captures else ()
            self._captures[stream] = _Capture(event.capture.graph, own + event.capture.last)

    def refuse_in_capture(self, stream: int | None) -> None:
        """For a call that waits for `stream`, or for the whole device."""
        if self.any_captured if stream is None else self.is_captured(stream):
            message = "waiting for the GPU is not permitted while a graph is being captured"
            raise HipError(Status.CAPTURE_UNSUPPORTED, message)


def _sorted(dependencies: Mapping[Node, list[Node]]) -> list[Node]:
    """In the order of the keys, as far as their dependencies allow."""
    sorter = graphlib.TopologicalSorter(dependencies)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        raise HipError(Status.INVALID_VALUE, "the graph has a cycle") from None
    places = {node: place for place, node in enumerate(dependencies)}
    order: list[Node] = []
    ready: set[Node] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        order.append(node := min(ready, key=places.__getitem__))
        ready.remove(node)
        sorter.done(node)
    return order
