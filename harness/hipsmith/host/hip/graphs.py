"""The calls of HIP's graph API. A `stream` here holds the captured work of one new node."""

import ctypes

from hipsmith.host.device.device import Device
from hipsmith.host.device.graph_races import launch_graph
from hipsmith.host.device.handles import words_at
from hipsmith.host.device.status import HipError, Status
from hipsmith.host.device.streams import Graph, GraphExec, Node, Work


class Graphs:
    def __init__(self, device: Device) -> None:
        self._device, self._streams, self._handles = device, device.streams, device.handles
        self._node_handles: dict[Node, int] = {}

    def create(self) -> int:
        return self._handles.add(Graph())

    def end_capture(self, stream: int) -> int:
        return self._handles.add(self._streams.end_capture(stream))

    def list_nodes(self, graph: int, array: int, room: int) -> int:
        nodes = self._handles.get(graph, Graph).nodes
        if not array:
            return len(nodes)
        listed = [self._handle_of(node) for node in nodes[:room]]
        (ctypes.c_uint64 * len(listed)).from_address(array)[:] = [*listed]
        return len(listed)

    def add_node(self, stream: int, graph: int, after: int, count: int) -> int:
        node = Node(self._work_in(stream), self._nodes_at(after, count))
        self._handles.get(graph, Graph).nodes.append(node)
        return self._handle_of(node)

    def add_dependencies(self, earlier: int, later: int, count: int) -> None:
        pairs = zip(self._nodes_at(earlier, count), self._nodes_at(later, count), strict=True)
        for first, second in pairs:
            second.dependencies.append(first)

    def change_node(self, stream: int, node: int) -> None:
        work = self._work_in(stream)
        self._handles.get(node, Node).work = work

    def instantiate(self, graph: int) -> int:
        return self._handles.add(GraphExec(self._handles.get(graph, Graph)))

    def change_instance(self, stream: int, instance: int, node: int) -> None:
        work = self._work_in(stream)
        works, changed = self._handles.get(instance, GraphExec).works, self._handles.get(node, Node)
        if changed not in works:
            raise HipError(Status.INVALID_VALUE)
        works[changed] = work

    def launch(self, instance: int, stream: int) -> None:
        launch_graph(self._device, self._handles.get(instance, GraphExec), stream)

    def _work_in(self, stream: int) -> Work:
        return GraphExec(self._streams.end_capture(stream)).run

    def _nodes_at(self, array: int, count: int) -> list[Node]:
        return [self._handles.get(each, Node) for each in words_at(array, count)]

    def _handle_of(self, node: Node) -> int:
        if node not in self._node_handles:
            self._node_handles[node] = self._handles.add(node)
        return self._node_handles[node]
