"""How routes change when links go down. A link counts as down if either direction is."""

from testbed.scenario.faults import Fault
from testbed.scenario.topology.graph import Graph
from testbed.scenario.topology.routes import Routes
from testbed.scenario.values.clock import NEVER


def route_history(graph: Graph, faults: list[Fault], delay: int | None) -> list[tuple[int, Routes]]:
    """The routes from each time on. They avoid a link from `delay` after it fails until it is back."""
    if delay is None:
        return [(0, graph.routes)]
    outages = [
        (fault.start + delay, fault.end or NEVER, graph.ports[port])
        for fault in faults
        if fault.down
        for port in fault.ports(graph)
    ]
    outages = [(start, end, port) for start, end, port in outages if start < end]
    times = sorted({0, *(time for start, end, _ in outages for time in (start, end))} - {NEVER})
    dead = {time: {(port.node, port.peer) for start, end, port in outages if start <= time < end} for time in times}
    return [(time, graph.routes.without(dead[time]) if dead[time] else graph.routes) for time in times]
