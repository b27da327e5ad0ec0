"""How routes change when links go down, and whether they could deadlock."""

from itertools import pairwise

import networkx

from testbed.scenario.devices.overrides import Devices
from testbed.scenario.faults import Fault
from testbed.scenario.topology.graph import Graph, Routes
from testbed.scenario.traffic.flows import Flow
from testbed.scenario.values.clock import NEVER


def route_history(graph: Graph, faults: list[Fault], delay: int | None) -> list[tuple[int, Routes]]:
    """The routes from each time on. They avoid a link from `delay` after it fails until it is back."""
    if delay is None:
        return [(0, graph.routes)]
    outages = [
        (fault.start + delay, fault.end or NEVER, port) for fault in faults if fault.down for port in fault.ports(graph)
    ]
    outages = [(start, end, port) for start, end, port in outages if start < end]
    times = sorted({0, *(time for start, end, _ in outages for time in (start, end))} - {NEVER})
    dead = {time: {port for start, end, port in outages if start <= time < end} for time in times}
    return [(time, graph.routes_without(dead[time]) if dead[time] else graph.routes) for time in times]


def buffer_cycle(graph: Graph, devices: Devices, flows: list[Flow], routes: Routes) -> list[str]:
    """Ports that could wait for each other in a circle, by any route that the flows may take."""
    waits = networkx.DiGraph()
    for dscp, turns in _turns(graph, flows, routes).items():
        for before, node, after in turns:
            first, second = f"{before}:{node}", f"{node}:{after}"
            priority = devices.ports[f"{node}:{before}"].priority_of[dscp]
            if all(priority in devices.ports[port].lossless for port in (first, f"{node}:{before}")):
                waits.add_edge((first, priority), (second, priority))
    try:
        return in_order([port for (port, _), _ in networkx.find_cycle(waits)])
    except networkx.NetworkXNoCycle:
        return []


def in_order(cycle: list[str]) -> list[str]:
    """The same cycle, from its first name in the alphabet."""
    first = cycle.index(min(cycle))
    return cycle[first:] + cycle[:first]


def _turns(graph: Graph, flows: list[Flow], routes: Routes) -> dict[int, list[tuple[str, str, str]]]:
    """For each DSCP, every three nodes in a row that its packets may pass. With no flows, of all hosts."""
    routed = {(flow.source, flow.target, flow.dscp) for flow in flows if not flow.fixed_paths()}
    if not flows:
        routed = {(source, target, 26) for source in graph.hosts for target in graph.hosts}
    turns: dict[int, set[tuple[str, str, str]]] = {}
    for flow in flows:
        for path in flow.fixed_paths():
            turns.setdefault(flow.dscp, set()).update((a, b, c) for (a, b), (_, c) in pairwise(pairwise(path)))
    for source, target, dscp in routed:
        nodes = {source}
        while nodes:
            hops_now = [(node, peer) for node in nodes for peer in routes.get((node, target), [])]
            turns.setdefault(dscp, set()).update(
                (node, peer, after) for node, peer in hops_now for after in routes.get((peer, target), [])
            )
            nodes = {peer for _, peer in hops_now}
    return {dscp: sorted(each) for dscp, each in sorted(turns.items())}
