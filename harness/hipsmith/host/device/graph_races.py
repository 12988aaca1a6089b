"""Launches a graph, and finds the edges that it lacks.

A GPU runs the nodes that no path connects together, or in either order. So a graph with such nodes
is run twice from the same memory, in opposite orders, and both runs must end the same. Kernels with
atomics keep their order among themselves: in another, sums round otherwise and tickets differ.
"""

from hipsmith.host.device.contents import Backup, digest
from hipsmith.host.device.device import Device
from hipsmith.host.device.module import kernel_name
from hipsmith.host.device.streams import GraphExec, Node


def launch_graph(device: Device, instance: GraphExec, stream: int) -> None:
    device.streams.submit(stream, lambda: _run(device, instance))


def _run(device: Device, instance: GraphExec) -> None:
    if instance.is_chain:
        instance.run()
        return
    _held = device.forget_freed()
    before = {each: Backup.of(each) for each in device.memory}
    with_atomics = _trial_run(device, instance)
    first = {each: digest(each) for each in before}
    for allocation, backup in before.items():
        backup.restore(allocation)
    instance.run(instance.opposite_order(keeping=with_atomics))
    differing = next((each for each in before if digest(each) != first[each]), None)
    if differing and not device.invocation.stopped:
        message = f"{differing.name} depends on the order of graph nodes that no edge connects"
        device.error("race", message, "make the later node depend on the earlier one")


def _trial_run(device: Device, instance: GraphExec) -> list[Node]:
    """Returns the nodes that launched a kernel with atomics."""
    atomic_kernels = {
        kernel_name(instruction.statement.function)
        for module in device.modules
        for instruction in module.program.instructions
        if "atomic" in instruction.name
    }
    found = []
    for node in instance.order:
        with device.invocation.aside(()):
            instance.run([node])
            if atomic_kernels.intersection(device.invocation.kernels):
                found.append(node)
    return found
