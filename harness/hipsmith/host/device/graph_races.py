"""Launches a graph, and finds the edges that it lacks.

A GPU runs the nodes that no path connects together, or in either order. So a graph with such nodes
is run twice from the same memory, in opposite orders, and both runs must end the same.
"""

from hipsmith.host.device.contents import Backup, digest
from hipsmith.host.device.device import Device
from hipsmith.host.device.module import kernel_name
from hipsmith.host.device.streams import GraphExec


def launch_graph(device: Device, instance: GraphExec, stream: int) -> None:
    device.streams.submit(stream, lambda: _run(device, instance))


def _run(device: Device, instance: GraphExec) -> None:
    if instance.order == instance.other_order:
        instance.run()
        return
    _held = device.forget_freed()
    before = {each: Backup.of(each) for each in device.memory}
    with device.invocation.aside(()):
        instance.run()
        kernels = set(device.invocation.kernels)
    first = {each: digest(each) for each in before}
    for allocation, backup in before.items():
        backup.restore(allocation)
    instance.run(instance.other_order)
    if device.invocation.stopped:
        return
    differing = next((each for each in before if digest(each) != first[each]), None)
    if differing and not _use_atomics(device, kernels):
        message = f"{differing.name} depends on the order of graph nodes that no edge connects"
        device.error("race", message, "make the later node depend on the earlier one")


def _use_atomics(device: Device, kernels: set[str]) -> bool:
    """Then either order may be right, though the sums round otherwise or the tickets differ."""
    return any(
        "atomic" in instruction.name and kernel_name(instruction.statement.function) in kernels
        for module in device.modules
        for instruction in module.program.instructions
    )
